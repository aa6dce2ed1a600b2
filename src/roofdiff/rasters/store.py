"""Finished blocks on disk, so that a run can resume and memory stays near-constant."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.rasters.tiles import TILE, Bands, Piece, joined

# With an exclusive lock, the write-ahead log works on network drives too. A power cut may lose the
# last blocks, but leaves no block incomplete.
SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS blocks (x0, y0, x1, y1, preview, PRIMARY KEY (x0, y0, x1, y1));
    CREATE TABLE IF NOT EXISTS pieces (raster, level, tile_row, tile_column, x0, y0, x1, y1, data);
    CREATE INDEX IF NOT EXISTS by_tile ON pieces (raster, level, tile_row, tile_column);
"""
PIECES = "SELECT x0, y0, x1, y1, data FROM pieces WHERE raster = ? AND level = ? AND tile_row = ?"


class Block(NamedTuple):
    """A block's results, as a thread or a worker returns them."""

    pieces: Mapping[str, Sequence[Piece]]  # by the name of their raster
    preview: bytes = b""  # a JPEG


class BlockStore:
    """A SQLite file of blocks, which any thread may use."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._database = sqlite3.connect(path, check_same_thread=False)
        for statement in SCHEMA.split(";"):
            self._query(statement)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Close the file, and delete it if it holds no pixel."""
        is_empty = not self.has_data()
        with self._lock:
            self._database.close()
        if is_empty:
            self.path.unlink()

    def put(self, window: PixelBox, block: Block) -> None:
        rows = [
            (raster, level, place.top // TILE, place.left // TILE, *place, data)
            for raster, pieces in block.pieces.items()
            for level, place, data in pieces
        ]
        with self._lock, self._database as database:
            database.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", (*window, block.preview))
            database.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def windows(self) -> set[PixelBox]:
        return {PixelBox(*row) for row in self._query("SELECT x0, y0, x1, y1 FROM blocks")}

    def has_data(self) -> bool:
        return bool(self._query("SELECT 1 FROM pieces LIMIT 1"))

    def previews(self) -> list[tuple[PixelBox, bytes]]:
        rows = self._query("SELECT * FROM blocks WHERE length(preview)")
        return [(PixelBox(*edges), preview) for *edges, preview in rows]

    def read(self, raster: str, count: int, window: PixelBox) -> Bands:
        """Return a window of a raster that has `count` bands."""
        left, top, right, bottom = (edge // TILE for edge in window.snapped(TILE))
        query = f"{PIECES} AND tile_column BETWEEN ? AND ?"
        rows = (self._query(query, raster, 0, row, left, right - 1) for row in range(top, bottom))
        pieces = (Piece(0, PixelBox(*edges), data) for row in rows for *edges, data in row)
        return joined(pieces, window, count)

    def tiles(self, raster: str, level: int, row: int) -> Iterator[tuple[int, list[Piece]]]:
        """Yield the column and the pieces of each tile in a row that holds any."""
        rows = self._query(f"{PIECES} ORDER BY tile_column", raster, level, row)
        pieces = (Piece(level, PixelBox(*edges), data) for *edges, data in rows)
        for column, own in groupby(pieces, lambda piece: piece.window.left // TILE):
            yield column, list(own)

    def _query(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # such as a full disk
                raise
            raise RoofdiffError(self.path, "is damaged", "Delete it, and run again.") from error
