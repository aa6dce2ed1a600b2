"""Looking up any parcel of the user's layer, and assigning edited buildings to theirs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import shapely

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.errors import DecisionError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.placed import onto_image
from roofdiff.geo.identifiers import as_text
from roofdiff.geo.polygons import centres, moved
from roofdiff.parcels.assignment import MIN_SHARE, PER_PIECE_COLUMNS, Parcel, best_parcel
from roofdiff.parcels.layer import Parcels
from roofdiff.parcels.numbers import ParcelNumbers, is_number
from roofdiff.parcels.permits import permits_of
from roofdiff.reviewing.footprints import footprint_match
from roofdiff.reviewing.queries import among, as_json, rings
from roofdiff.runs.folder import SavedRun

BATCH = 50_000  # rows whose text is read at once
WORD = re.compile(r"\d+\.\d+|\w+")  # an area such as 12.5 must not match house number 12
SUMMARY_COLUMNS = 3  # that describe a parcel in a list of matches


class ParcelLookup:
    """A run's parcel layer. Parcels are identified by their row, and placed on the image."""

    def __init__(self, run: SavedRun, parcels: Parcels) -> None:
        self.run, self.parcels = run, parcels
        with run.layers() as layers:
            inventory = Inventory.of(layers, run.layout.pixel_size)
            self._offset = parcels.shared_offset(inventory, run.grid, run.record.layer_correction)

    def near(self, shape: shapely.Geometry, **query: int) -> list[Parcel]:
        box = shapely.box(*shape.buffer(1).bounds)
        shapes, labels, rows = self.parcels.on_image(box, self.run.grid, self._offset, **query)
        return list(map(Parcel, rows.tolist(), labels, shapes))

    def numbered(self, text: str) -> list[int]:
        """Return the rows of the parcels whose number `text` can mean."""
        return [rows[0] for label in self._numbers.find(text) for rows in self._pieces(label)]

    def starting_with(self, text: str) -> list[int]:
        start = text.casefold()
        return [rows[0] for label, rows in self._rows.items() if label.casefold().startswith(start)]

    def with_words(self, words: Sequence[str]) -> list[int]:
        """Return the rows whose columns have all the words, or only those that have them in order.

        A word may be the start of a longer one, but a number must be whole.
        """
        patterns = [f" {word} " if word.isdigit() else f" {word}" for word in words]
        found = list(self._texts.items())
        for pattern in patterns:
            found = [(row, text) for row, text in found if pattern in text]
        phrase = re.compile(r"\w*".join(pattern.rstrip() for pattern in patterns))
        return [row for row, _ in [one for one in found if phrase.search(one[1])] or found]

    def as_matches(self, rows: Sequence[int], words: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Return parcels for a list, described by their text columns, first those with `words`."""

        def detail(columns: dict[str, str]) -> str:
            values = [value for value in columns.values() if re.search(r"[^\d.-]", value)]
            values.sort(key=lambda value: not any(word in folded(value) for word in words))
            return " · ".join(values[:SUMMARY_COLUMNS])

        return [
            {"kind": "parcel", "key": row, "label": self._labels[row], "detail": detail(columns)}
            for row, columns in self._columns(rows).items()
        ]

    def describe(self, layers: GeoPackage, row: int) -> dict[str, Any]:
        """Return a parcel's columns, permits, changes and footprints, and its analysed share."""
        if row not in self._labels:
            raise DecisionError("That parcel", "is not in the layer", "Search again.")
        label, outline = self._labels[row], self._outline(row)
        near, bounds = layers.near(outline)
        changes = [
            change
            for change in layers.buildings(f"{near} OR parcel = ?", [*bounds, label])
            if (label and change.typed_parcel == label) or _lies_on(change.outline, outline)
        ]
        inventory = Inventory.of(layers, self.run.layout.pixel_size)
        footprints = inventory.near(outline) if inventory else []
        return {
            "label": label,
            "outline": rings([outline])[0],
            "is_imaged": outline.intersects(shapely.box(*self.run.grid.window)),
            "analysed": (outline & layers.assessed(outline)).area / outline.area,
            "columns": list(self._columns([row])[row].items()),
            "permits": [permit._asdict() for permit in permits_of(layers, label)],
            "changes": as_json(changes),
            "footprints": [footprint_match(f) for f in footprints if _lies_on(f.outline, outline)],
        }

    def assign(self, layers: GeoPackage, numbers: Iterable[int]) -> None:
        """Give buildings the parcels that they lie on, unless a user typed one."""
        for building in list(layers.buildings(among(numbers))):
            outline = shapely.make_valid(building.outline)
            parcel, share, _ = best_parcel(outline, set(self.near(outline)))
            label = parcel and parcel.label
            fields = {} if building.typed_parcel else {"parcel": label, "parcel_share": share}
            layers.update(building.id, fields | {"located_on": label})

    def _outline(self, row: int) -> shapely.Geometry:
        """Return a parcel's outline, including any other pieces of it."""
        layer, label = self.parcels.layer, self._labels[row]
        groups = self._pieces(label) if label else [[row]]
        shapes = layer.read(columns=[], fids=next(rows for rows in groups if row in rows)).shapes
        if not len(shapes := shapes[shapely.area(shapes) > 0]):
            raise DecisionError(f"Parcel {label}", "has no usable geometry", "Repair it in a GIS.")
        shapes = layer.in_pixels(shapes, self.run.grid)
        return shapely.union_all(moved(shapes, onto_image(centres(shapes), self._offset)))

    def _pieces(self, label: str) -> list[list[int]]:
        """Return a label's rows, grouped by parcel. Pieces of one have the same attributes."""
        if len(rows := self._rows[label]) == 1 or not is_number(label):
            return [[row] for row in rows]
        groups = defaultdict(list)
        for row, columns in self._columns(rows).items():
            shared = (v for name, v in columns.items() if not re.fullmatch(PER_PIECE_COLUMNS, name))
            groups[tuple(shared)].append(row)
        return list(groups.values())

    def _columns(self, rows: Sequence[int]) -> dict[int, dict[str, str]]:
        """Return each row's filled columns as text, without the parcel's number."""
        layer, found = self.parcels.layer, {row: dict[str, str]() for row in rows}
        if rows:
            _, read, columns = layer.read_wkb(fids=rows, read_geometry=False)
            for name, column in zip(layer.info["fields"], columns, strict=True):
                for row, value in zip(read.tolist(), map(as_text, column), strict=True):
                    found[row] |= {name: value} if value and name != self.parcels.field else {}
        return found

    @cached_property
    def _labels(self) -> dict[int, str | None]:
        _, labels, rows = self.parcels.read_all(read_geometry=False)
        return dict(zip(rows.tolist(), labels, strict=True))

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        rows = dict[str, list[int]]()
        for row, label in self._labels.items():
            if label:
                rows.setdefault(label, []).append(row)
        return rows

    @cached_property
    def _numbers(self) -> ParcelNumbers:
        return ParcelNumbers(self._rows)

    @cached_property
    def _texts(self) -> dict[int, str]:
        """The `folded` text of each row. All columns count, as an address may span several."""
        layer, texts = self.parcels.layer, dict[int, str]()
        names = [name for name in layer.info["fields"] if name != self.parcels.field]
        for start in range(0, len(self._labels) if names else 0, BATCH):
            _, rows, columns = layer.read_wkb(
                columns=names, read_geometry=False, skip_features=start, max_features=BATCH
            )
            cells = zip(*([*map(as_text, column.tolist())] for column in columns), strict=True)
            lines = (folded(" ".join(filter(None, row))) for row in cells)
            texts.update(zip(rows.tolist(), lines, strict=True))
        return texts


def folded(text: str) -> str:
    """Return the words of a text in lower case and without accents, each between spaces."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return f" {' '.join(WORD.findall(plain))} "


def _lies_on(shape: shapely.Geometry, parcel: shapely.Geometry) -> bool:
    return bool((shapely.make_valid(shape) & parcel).area >= MIN_SHARE * shape.area)
