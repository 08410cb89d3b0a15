"""The commands on a store, in an order in which each finds what it needs."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import harness
from corpus import Corpus


@dataclass(frozen=True)
class Job:
    name: str
    arguments: str
    expect: str
    # What the job writes, which is removed before each run, or made a copy of `start`.
    output: str | None = None
    start: str | None = None
    # What is then changed in that copy.
    sql: str = ""

    def trial(self, program: str, folder: Path, corpus: Corpus) -> Callable[[], harness.Timing]:
        first = next(corpus.read())
        values = {"n": corpus.records, "id": first["id"], "word": max(first["fact_text"].split()[:9], key=len)}

        def run() -> harness.Timing:
            if self.output:
                harness.remove(folder / self.output)
            if self.output and self.start:
                shutil.copyfile(folder / self.start, folder / self.output)
            if self.output and self.sql:
                with closing(sqlite3.connect(folder / self.output)) as store, store:
                    store.execute(self.sql)
            arguments = [argument.format_map(values) for argument in self.arguments.split()]
            return harness.run([program, *arguments], folder, self.expect.format_map(values))

        return run


LOADED, EXPORTED, VERIFIED = "loaded={n},", "exported={n},", "record_count={n},"

# Each program works in its own folder, on what its earlier jobs wrote.
BACKUP = [
    Job("hydrate JSONL without vectors", "hydrate --file ../corpus.jsonl --db brain.db", LOADED, "brain.db"),
    Job("snapshot", "snapshot --db brain.db --file plain --package", EXPORTED, "plain"),
    Job("snapshot `--gz`", "snapshot --db brain.db --file packed --package --gz", EXPORTED, "packed"),
    Job("snapshot as Snapshot v2", "snapshot --db brain.db --file v2", EXPORTED, "v2"),
    Job("verify", "verify plain", VERIFIED),
    Job("verify, own gzip", "verify packed", VERIFIED),
    Job("hydrate a Snapshot v2", "hydrate --file v2 --db new.db", LOADED, "new.db"),
    Job("hydrate into a new store", "hydrate --file plain --db new.db", LOADED, "new.db"),
    Job("hydrate again", "hydrate --file plain --db new.db", "skipped_dupes={n},"),
    Job("hydrate as many more, from JSONL", "hydrate --file ../twin.jsonl --db more.db", LOADED, "more.db", "new.db"),
]

THEIR_GZIP = [
    Job("verify, their gzip", "verify ../theirs/packed", VERIFIED),
    Job("hydrate their gzip", "hydrate --file ../theirs/packed --db more.db", LOADED, "more.db"),
]

FLAG_CANDIDATES = "UPDATE memories SET promotion_candidate = 1 WHERE rowid % 100 = 1"
QUERIES = [
    Job("search", "search --db brain.db -- {word}", "1."),
    Job("promote", "promote --memory-id {id} --to READY --db more.db", "READY", "more.db", "brain.db"),
    Job("candidates, 1% of all", "candidates --db more.db", "{id}", "more.db", "brain.db", FLAG_CANDIDATES),
]

# What HotMem 0.2.6 does not have, or does only for a sample of the records.
OTHERS = [
    Job("inspect", "inspect plain", "record_count={n}\n"),
    Job("verify `--strict`", "verify --strict plain", VERIFIED),
    Job("`conformance check`", "conformance check plain", "ass"),
    Job("diff of package and store", "diff plain brain.db", "changed=0"),
    Job("list", "list --db brain.db --limit 10", "/"),
    Job("add", "add --db more.db --identifier bench --fact one", "created=True", "more.db", "brain.db"),
    Job("forget", "forget --db more.db {id}", "forgotten=1,", "more.db", "brain.db"),
]


def prepare(folder: Path, corpus: Corpus, jobs: list[Job]) -> tuple[Path, Path]:
    """Returns the folders of HotMem 0.2.6 and of hotmem."""
    corpus.place(folder)
    if any("twin.jsonl" in job.arguments for job in jobs):
        Corpus(corpus.records, corpus.shape, corpus.seed, twin=1).place(folder, "twin.jsonl")
    (folder / "theirs").mkdir()
    (folder / "ours").mkdir()
    return folder / "theirs", folder / "ours"
