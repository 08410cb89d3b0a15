"""Deltas beside HotMem 0.2.6 with 1% of the records changed, and then alone on ten times as many."""

import argparse
import hashlib
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import harness
from corpus import Corpus


def prepare(program: str, folder: Path) -> None:
    """Leaves `source.db`, its earlier snapshot `base`, and `clone.db` restored from that, all made by `program`."""
    folder.mkdir()
    for arguments in (
        "hydrate --file ../corpus.jsonl --db source.db",
        "snapshot --db source.db --file base --package",
        "hydrate --file base --db clone.db",
    ):
        harness.run([program, *arguments.split()], folder)
    with closing(sqlite3.connect(folder / "source.db")) as store, store:
        rows = store.execute("SELECT id, identifier, fact_text || ' (revised)' FROM memories WHERE rowid % 100 = 0")
        edits = [(text, hashlib.sha256(f"{name}:{text}".encode()).hexdigest(), id) for id, name, text in rows]
        store.executemany("UPDATE memories SET fact_text = ?, content_hash = ? WHERE id = ?", edits)


def produce(program: str, folder: Path, changed: int) -> harness.Timing:
    harness.remove(folder / "delta")
    arguments = "delta produce --base base --db source.db --out delta"
    return harness.run([program, *arguments.split()], folder, f"changed={changed},")


def apply(program: str, folder: Path, changed: int, origin: str = ".") -> harness.Timing:
    """`origin` has the delta and the store to apply it to."""
    harness.remove(folder / "replica.db")
    shutil.copyfile(folder / origin / "clone.db", folder / "replica.db")
    arguments = f"delta apply --delta {origin}/delta --db replica.db"
    return harness.run([program, *arguments.split()], folder, f"applied={changed},")


def compare(folder: Path, changed: int, rounds: int) -> None:
    theirs, ours = (harness.program("REFERENCE"), folder / "theirs"), (harness.program("HOTMEM"), folder / "ours")
    prepare(*theirs)
    prepare(*ours)
    harness.print_comparison_header()
    for name, their_job, our_job in (
        ("delta produce", produce, partial(produce)),
        ("delta apply", apply, partial(apply)),
        ("delta apply, their delta and store", apply, partial(apply, origin="../theirs")),
    ):
        trials = partial(their_job, *theirs, changed), partial(our_job, *ours, changed)
        harness.print_comparison(name, *harness.side_by_side(rounds, *trials))


def alone(folder: Path, records: int, rounds: int) -> None:
    harness.print_header(f"Job, {records:,} records", "hotmem", "Peak MB")
    for name, job in (("delta produce", produce), ("delta apply", apply)):
        (ours,) = harness.side_by_side(rounds, partial(job, harness.program("HOTMEM"), folder, records // 100))
        harness.print_row(name, str(ours), f"{ours.peak_mb:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-scale", action="store_true", help="leave out the run on ten times as many records")
    args = parser.parse_args()
    with harness.scratch() as folder:
        Corpus(args.records, args.shape, args.seed).place(folder)
        compare(folder, args.records // 100, args.rounds)
    if not args.no_scale:
        with harness.scratch() as folder:
            Corpus(10 * args.records, args.shape, args.seed).place(folder)
            prepare(harness.program("HOTMEM"), folder / "ours")
            alone(folder / "ours", 10 * args.records, args.rounds)


if __name__ == "__main__":
    main()
