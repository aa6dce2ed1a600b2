"""Turning a QGIS map service layer into the address that roofdiff takes."""

from urllib.parse import parse_qsl, urlencode

from qgis import core


def address(layer: core.QgsRasterLayer) -> str:
    """Return the address of an XYZ, WMTS, WMS or ArcGIS layer."""
    uri, provider = core.QgsDataSourceUri(layer.source()), layer.providerType()
    parts = dict(parse_qsl(layer.source().replace("+", "%2B")))
    if uri.authConfigId() or uri.username() or {"authcfg", "username"} & parts.keys():
        raise _unsupported(layer, "uses a login that QGIS stores. Put an API key in its URL")
    if provider == "arcgismapserver":
        return uri.param("url") + (f"|layername={uri.param('layer')}" if uri.param("layer") else "")
    if parts.get("tileDimensions") or parts.get("type") == "wmst":
        raise _unsupported(layer, "has a time or other extra dimension. Export it as a GeoTIFF")
    if provider != "wms" or "url" not in parts:
        raise _unsupported(layer, "is neither a file nor a map service. Export it as a GeoTIFF")
    url = parts["url"]
    if parts.get("type") in ("xyz", "mbtiles"):
        return url
    if matrices := parts.get("tileMatrixSet"):
        if "capabilities" not in url.lower():
            url = _with_query(url, SERVICE="WMTS", REQUEST="GetCapabilities")
        return f"WMTS:{url},layer={parts['layers']},tilematrixset={matrices}"
    layers = ",".join(value for key, value in parse_qsl(layer.source()) if key == "layers")
    box = layer.extent()
    return "WMS:" + _with_query(
        url,
        SERVICE="WMS",
        VERSION="1.1.1",  # which always puts x first
        LAYERS=layers,
        SRS=parts.get("crs", "EPSG:4326"),
        FORMAT=parts.get("format", "image/jpeg"),
        BBOX=f"{box.xMinimum()},{box.yMinimum()},{box.xMaximum()},{box.yMaximum()}",
    )


def _with_query(url: str, **values: str) -> str:
    root, _, query = url.partition("?")
    kept = [pair for pair in parse_qsl(query) if pair[0].upper() not in (*values, "REQUEST")]
    return f"{root}?{urlencode([*kept, *values.items()], safe=':/,')}"


def _unsupported(layer: core.QgsRasterLayer, cause: str) -> core.QgsProcessingException:
    return core.QgsProcessingException(f"{layer.name()} {cause}.")
