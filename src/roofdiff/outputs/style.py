"""One colour-blind-safe palette for the raster, the pages and QGIS."""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from roofdiff.kinds import Finding, Kind

COLOURS: dict[Kind, tuple[int, int, int]] = {
    "new": (0, 200, 255),
    "demolished": (255, 90, 30),
    "changed": (240, 225, 60),
}
NOT_ASSESSED_COLOUR = (128, 128, 128)
FINDING_COLOURS: dict[Finding, tuple[int, int, int]] = {
    "standing": (182, 123, 240),
    "extended": COLOURS["new"],
    "gone": COLOURS["demolished"],
    "hidden": (60, 200, 120),
    "not assessed": NOT_ASSESSED_COLOUR,
}


def qgis_styles() -> dict[str, str]:
    """Return each layer's QML style. Only new, demolished and changed buildings are filled."""
    by_status = """if("status" = 'rejected', 'rejected', "change")"""
    renderers = {
        "buildings": _categories(by_status, {**COLOURS, "rejected": NOT_ASSESSED_COLOUR}),
        "inventory": _categories("finding", FINDING_COLOURS),
    }
    for layer, colour in {
        "assessed": NOT_ASSESSED_COLOUR,
        "checked": (60, 200, 120),
        "parcels": (157, 180, 204),
        "zones": (60, 60, 60),
        "footprints": (182, 123, 240),
    }.items():
        renderers[layer] = Element("renderer-v2", type="singleSymbol")
        SubElement(renderers[layer], "symbols").append(_symbol(0, colour, filled=False))
    opening = '<qgis version="3.22.0" styleCategories="Symbology">'
    return {name: f"{opening}{tostring(r, 'unicode')}</qgis>" for name, r in renderers.items()}


def _categories(expression: str, colours: Mapping[Any, tuple[int, int, int]]) -> Element:
    renderer = Element("renderer-v2", type="categorizedSymbol", attr=expression)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, (value, colour) in enumerate(colours.items()):
        facts = {
            "value": value,
            "label": value.capitalize(),
            "symbol": str(index),
            "render": "true",
        }
        SubElement(categories, "category", facts)
        symbols.append(_symbol(index, colour, filled=value in COLOURS))
    return renderer


def _symbol(index: int, colour: tuple[int, int, int], filled: bool) -> Element:
    symbol, rgb = Element("symbol", type="fill", name=str(index)), ",".join(map(str, colour))
    options = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}), "Option", type="Map")
    for name, value in {
        "color": f"{rgb},{110 if filled else 0}",
        "outline_color": f"{rgb},255",
        "outline_style": "solid" if filled else "dash",
        "outline_width": "0.4",
    }.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
    return symbol
