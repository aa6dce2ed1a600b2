"""Each tab's undo and redo stacks. They are stored with the steps, so a lost reply does no harm."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from roofdiff.runs.history import STACKS

Stack = Literal["undo", "redo"]


def create(database: sqlite3.Connection) -> None:
    database.execute(
        f"CREATE TABLE IF NOT EXISTS {STACKS} (step INTEGER PRIMARY KEY, tab TEXT, stack TEXT)"
    )


@dataclass(frozen=True)
class Stacks:
    database: sqlite3.Connection
    tab: str

    def top(self, stack: Stack) -> int | None:
        query = f"SELECT max(step) FROM {STACKS} WHERE tab = ? AND stack = ?"
        step: int | None = self.database.execute(query, (self.tab, stack)).fetchone()[0]
        return step

    def pop(self, stack: Stack) -> int | None:
        self.database.execute(f"DELETE FROM {STACKS} WHERE step = ?", [step := self.top(stack)])
        return step

    def push(self, step: int, action: str) -> None:
        """File a step. An undo can be redone, until the tab takes a new step."""
        if action not in ("undo", "redo"):
            query = f"DELETE FROM {STACKS} WHERE tab = ? AND stack = 'redo'"
            self.database.execute(query, [self.tab])
        row = step, self.tab, "redo" if action == "undo" else "undo"
        self.database.execute(f"REPLACE INTO {STACKS} VALUES (?, ?, ?)", row)
