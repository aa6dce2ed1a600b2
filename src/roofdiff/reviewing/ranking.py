"""A queue order learned during review: ridge regression from appearance to the verdicts.

It fits the residuals of the model's confidence, so with no verdicts the order is by confidence.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from roofdiff.buildings.geopackage import GeoPackage
from roofdiff.errors import RoofdiffError
from roofdiff.runs.history import latest_step

RIDGE_PENALTY = 0.6
FACT_WEIGHT = 0.3  # of confidence, area and change type each, relative to the whole descriptor
MAX_VERDICTS = 1500
BATCH = 32

Floats = NDArray[np.float32]
Numbers = NDArray[np.int64]


def facts(confidence: Floats, area_m2: Floats, is_new: Floats) -> Floats:
    rows = np.column_stack([confidence, np.log1p(area_m2), is_new]).astype(np.float32)
    return np.asarray(
        FACT_WEIGHT * (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-3), np.float32
    )


def corrections(looks: Floats, known: Floats, decided: Numbers, errors: Floats) -> Floats:
    """Return what to add to each building's confidence, fitted to the `decided` rows' `errors`.

    `looks` holds descriptors and `known` the result of `facts`. Both have a row for each building.
    """
    sample = looks[:: len(looks) // 2000 + 1]
    middle, scale = sample.mean(axis=0), (sample.std(axis=0) + 1e-3) * looks.shape[1] ** 0.5
    rows = np.hstack([(looks[decided] - middle) / scale, known[decided]])
    normal = rows.T @ rows + RIDGE_PENALTY * np.eye(rows.shape[1], dtype=np.float32)
    weights = np.linalg.solve(normal, rows.T @ (errors - errors.mean()))
    of_looks, of_facts = weights[: len(scale)] / scale, weights[len(scale) :]
    return np.asarray(looks @ of_looks - middle @ of_looks + known @ of_facts, np.float32)


class Ranking:
    """Scores for all buildings. A background thread computes descriptors, decided ones first."""

    def __init__(self, layers: GeoPackage, describe: Callable[[list[int]], Floats]) -> None:
        self._describe, self._lock = describe, threading.Lock()
        self._numbers, self._known = np.zeros(0, np.int64), np.zeros((0, 3), np.float32)
        # Descriptors of the buildings that existed at the start, allocated on first use.
        self._looks: Floats | None = None
        self._confidence = np.zeros(0, np.float32)
        self._add_new(layers)
        self._described = np.zeros(len(self._numbers), bool)
        self._decided, self._scores = np.zeros(0, np.int64), self._confidence
        self._state: object = None  # the history step and descriptor count at the last fit
        self._worker: threading.Thread | None = None
        self._stopped = threading.Event()

    def in_order(self, layers: GeoPackage, sign: int) -> Numbers:
        """Return the IDs, sorted by `sign` times their score. Refits the scores if needed."""
        with self._lock:
            if (state := (latest_step(layers.database), self._described.sum())) != self._state:
                self._state = state
                self._add_new(layers)
                self._learn(layers)
            return self._numbers[np.argsort(sign * self._scores, kind="stable")]

    def close(self) -> None:
        self._stopped.set()
        if self._worker:
            self._worker.join()

    def _add_new(self, layers: GeoPackage) -> None:
        rows = layers.database.execute(
            """SELECT fid, coalesce(confidence, 1), coalesce(area_m2, 0), detected IS 'new'
            FROM buildings WHERE fid > ? ORDER BY fid""",
            [int(self._numbers.max(initial=-1))],
        ).fetchall()
        if rows:
            numbers, confidence, *others = np.transpose(rows)
            if not len(self._numbers):
                self._known = facts(confidence, *others)
            self._numbers = np.append(self._numbers, numbers.astype(np.int64))
            self._confidence = np.append(self._confidence, confidence.astype(np.float32))

    def _learn(self, layers: GeoPackage) -> None:
        """Refit the scores. Buildings added during the review keep their confidence as a score."""
        self._scores, first = self._confidence.copy(), self._numbers[: len(self._known)]
        rows = [
            (number, status == "accepted")
            for status in ("accepted", "rejected")
            for (number,) in layers.database.execute(
                """SELECT fid FROM buildings WHERE status = ? AND source != 'drawn' LIMIT ?""",
                (status, MAX_VERDICTS // 2),
            )
        ]
        numbers, verdicts = np.reshape(rows, (-1, 2)).astype(np.int64).T
        ours = np.isin(numbers, first)
        self._decided, verdicts = np.searchsorted(first, numbers[ours]), verdicts[ours]
        if len(self._decided) and self._worker is None:
            self._worker = threading.Thread(target=self._describe_all, daemon=True)
            self._worker.start()
        ready, described = self._described[self._decided], np.flatnonzero(self._described)
        if self._looks is None or len(set(verdicts[ready])) < 2:
            return
        errors = (verdicts[ready] - self._confidence[self._decided[ready]]).astype(np.float32)
        whole = len(described) == len(first)  # then no copy is needed
        looks, known = (a if whole else a[described] for a in (self._looks, self._known))
        decided = np.searchsorted(described, self._decided[ready])
        self._scores[described] += corrections(looks, known, decided, errors)

    def _describe_all(self) -> None:
        doubtful = np.argsort(self._confidence[: len(self._known)], kind="stable")
        with suppress(RoofdiffError):  # unreadable imagery; the page reports that itself
            while not self._stopped.is_set() and not self._described.all():
                wanted = np.concatenate([self._decided, doubtful])
                places = np.unique(wanted[~self._described[wanted]][:BATCH])
                looks = self._describe(self._numbers[places].tolist())
                if self._looks is None:
                    self._looks = np.zeros((len(self._known), looks.shape[1]), np.float32)
                with self._lock:
                    self._looks[places], self._described[places] = looks, True
