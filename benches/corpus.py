"""Seeded corpora, which are kept under target/ from one run to the next."""

import hashlib
import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import harness

# The generator is slow, so a larger corpus repeats the texts of this many under other ids and identifiers.
MOST_GENERATED = 100_000
NOTES_PER_MEGABYTE = 370


@dataclass(frozen=True)
class Corpus:
    records: int
    # `facts`, `notes` and `world` are the generator's. In `huge`, each record joins a megabyte of notes.
    shape: str = "facts"
    seed: int = 1
    # Corpora that differ only in this have the same texts, but no memory in common.
    twin: int = 0

    def __str__(self) -> str:
        return f"{self.records:,} `{self.shape}`"

    def path(self) -> Path:
        path = Path(harness.program("PEERS")).parent / f"corpora/{self.shape}-{self.records}-{self.seed}-{self.twin}"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            harness.aside(self.write, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
        return path

    def place(self, folder: Path, name: str = "corpus.jsonl") -> None:
        (folder / name).symlink_to(self.path())

    def read(self) -> Iterator[dict[str, Any]]:
        with self.path().open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)

    def write(self, path: Path) -> None:
        if self.twin or self.records > MOST_GENERATED:
            lines = self.repeated()
        elif self.shape == "huge":
            lines = self.joined()
        else:
            tool = Path(harness.program("SHARED"), "tools", "make-corpus")
            options = ["--shape", self.shape, "--seed", str(self.seed)]
            subprocess.run([sys.executable, str(tool), str(self.records), str(path), *options], check=True)
            return
        with path.open("w", encoding="utf-8") as out:
            out.writelines(lines)

    def repeated(self) -> Iterator[str]:
        def parts(record: dict[str, Any]) -> tuple[str, str]:
            del record["id"]
            return json.dumps(record.pop("identifier"))[:-1], json.dumps(record, ensure_ascii=False)[1:]

        original = replace(self, records=min(self.records, MOST_GENERATED), twin=0)
        for number, (name, rest) in zip(range(self.records), itertools.cycle(map(parts, original.read()))):
            id = hashlib.md5(f"{self.seed} {self.twin} {number}".encode()).hexdigest()
            yield f'{{"id": "{id}", "identifier": {name}-{self.twin}-{number // original.records}", {rest}\n'

    def joined(self) -> Iterator[str]:
        notes = Corpus(self.records * NOTES_PER_MEGABYTE, "notes", self.seed).read()
        while some := list(itertools.islice(notes, NOTES_PER_MEGABYTE)):
            text = "\n\n".join(note["fact_text"] for note in some)
            yield json.dumps(some[0] | {"fact_text": text}, ensure_ascii=False) + "\n"
