"""Runs hotmem and HotMem 0.2.6 in a scratch folder, with a scratch HOME and a cleared environment."""

import json
import os
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path
from typing import Any

OURS = os.environ["HOTMEM"]
THEIRS = os.environ["REFERENCE"]
SHARED = Path(os.environ["SHARED"]).resolve()
JSON_COLUMNS = ("metadata_json", "provenance_json", "tags", "related_memories")


class PeerTest(unittest.TestCase):
    maxDiff = 2000

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def attempt(self, *command: str | Path, **env: str) -> subprocess.CompletedProcess[str]:
        env = {"HOME": str(self.folder), **env}
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, check=False)

    def call(self, program: str, arguments: str, **env: str) -> str:
        """The stdout of a command that must succeed. Its arguments are split at spaces."""
        result = self.attempt(program, *arguments.split(), **env)
        self.assertEqual(result.returncode, 0, f"{program} {arguments}\n{result.stdout}{result.stderr[-2000:]}")
        return result.stdout

    def query(self, db: str, sql: str) -> list[dict[str, Any]]:
        with closing(sqlite3.connect(self.folder / db)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql)]

    def rows(self, db: str, without: tuple[str, ...] = ()) -> list[dict[str, Any]]:
        """Every memory, with JSON columns by value."""

        def by_value(name: str, cell: Any) -> Any:
            return json.dumps(json.loads(cell), sort_keys=True) if name in JSON_COLUMNS and cell else cell

        rows = self.query(db, "SELECT * FROM memories ORDER BY id")
        return [{name: by_value(name, cell) for name, cell in row.items() if name not in without} for row in rows]

    def assert_same(self, ours: list[Any], theirs: list[Any]) -> None:
        """Like assertEqual, but shows only the first pair that differs."""
        self.assertTrue(theirs)
        for mine, other in zip(ours, theirs, strict=True):
            self.assertEqual(mine, other)
