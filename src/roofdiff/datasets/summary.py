"""What a data set holds, and what is wrong with it."""

from collections import Counter
from itertools import combinations
from typing import Any

from roofdiff._support.reporting import Reporter
from roofdiff.datasets.dataset import Dataset
from roofdiff.datasets.leaks import leaks
from roofdiff.datasets.survey import SurveyedPair, survey
from roofdiff.errors import RoofdiffError
from roofdiff.geo.layout import ANY_SIZE


def describe_dataset(dataset: Dataset, reporter: Reporter) -> dict[str, Any]:
    splits, faults, refusals = {}, [], []
    for split in dataset.splits:
        try:
            splits[split], bad = survey(dataset.pairs(split), ANY_SIZE, 1, split, reporter)
            faults += bad
        except RoofdiffError as error:
            refusals.append(error)
    if not splits:
        raise refusals[0]
    unchanged = [
        s for s, items in splits.items() if items and not any(i.scored_pixels for i in items)
    ]
    return {
        "dataset": str(dataset.root),
        "layout": dataset.layout,
        "splits": {split: _summary(items) for split, items in splits.items()},
        "bad_files": [*map(str, refusals), *faults],
        "splits_with_no_change": unchanged,
        "leaks": [
            {a: splits[a][i].source.name, b: splits[b][j].source.name, "by": by}
            for a, b in combinations(splits, 2)
            for (i, j), by in leaks(splits[a], splits[b]).items()
        ],
    }


def _summary(items: list[SurveyedPair]) -> dict[str, Any]:
    pixels = sum(item.known_pixels for item in items)
    return {
        "pairs": len(items),
        "scenes": len({item.source.scene for item in items}),
        "sizes": dict(Counter("{} × {}".format(*item.extent[2:]) for item in items).most_common()),
        "georeferenced": sum(item.footprint is not None for item in items),
        "label_encodings": dict(Counter(item.encoding for item in items).most_common()),
        "changed_share": sum(item.changed_pixels for item in items) / (pixels or 1),
        "building_share": sum(item.marked_pixels for item in items) / (pixels or 1),
    }
