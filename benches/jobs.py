"""The commands on a store, in an order in which each finds what it needs."""

import shutil
from collections.abc import Callable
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

    def trial(self, program: str, folder: Path, corpus: Corpus) -> Callable[[], harness.Timing]:
        first = next(corpus.read())
        values = {"n": corpus.records, "id": first["id"], "word": max(first["fact_text"].split()[:9], key=len)}

        def run() -> harness.Timing:
            if self.output:
                harness.remove(folder / self.output)
            if self.output and self.start:
                shutil.copyfile(folder / self.start, folder / self.output)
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

QUERIES = [
    Job("search", "search --db brain.db -- {word}", "1."),
    Job("inspect a JSONL file", "inspect plain/memories.jsonl", "{n}"),
    Job("candidates", "candidates --db brain.db", ""),
    Job("promote", "promote --memory-id {id} --to READY --db more.db", "READY", "more.db", "brain.db"),
]

# What HotMem 0.2.6 does not have.
OTHERS = [
    Job("verify `--strict`", "verify --strict plain", VERIFIED),
    Job("`conformance check`", "conformance check plain", "ass"),
    Job("diff of package and store", "diff plain brain.db", "changed=0"),
    Job("list", "list --db brain.db --limit 10", "/"),
    Job("add", "add --db new.db --identifier bench --fact one", "id="),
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
