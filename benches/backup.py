"""Snapshot, verify and hydrate beside HotMem 0.2.6, and then alone on ten times as many records."""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness


@dataclass(frozen=True)
class Job:
    name: str
    arguments: str
    expect: str
    # What the job creates, and is removed before each run.
    output: str | None = None


# Each program works in its own folder, on what its earlier jobs wrote.
JOBS = [
    Job("hydrate JSONL without vectors", "hydrate --file ../corpus.jsonl --db brain.db", "loaded={n},", "brain.db"),
    Job("snapshot", "snapshot --db brain.db --file plain --package", "exported={n},", "plain"),
    Job("snapshot `--gz`", "snapshot --db brain.db --file packed --package --gz", "exported={n},", "packed"),
    Job("snapshot as Snapshot v2", "snapshot --db brain.db --file v2", "exported={n},", "v2"),
    Job("verify", "verify plain", "record_count={n},"),
    Job("verify, gzip", "verify packed", "record_count={n},"),
    Job("hydrate into a new store", "hydrate --file plain --db restored.db", "loaded={n},", "restored.db"),
    Job("hydrate again", "hydrate --file plain --db restored.db", "skipped_dupes={n},"),
]


def trial(program: str, folder: Path, job: Job, records: int) -> harness.Timing:
    folder.mkdir(exist_ok=True)
    if job.output:
        harness.remove(folder / job.output)
    return harness.run([program, *job.arguments.split()], folder, job.expect.format(n=records))


def make_corpus(folder: Path, records: int, shape: str, seed: int) -> None:
    tool = Path(os.environ["SHARED"], "tools", "make-corpus")
    options = ["--shape", shape, "--seed", str(seed)]
    subprocess.run([sys.executable, str(tool), str(records), str(folder / "corpus.jsonl"), *options], check=True)


def compare(folder: Path, records: int, rounds: int) -> dict[Job, harness.Timing]:
    programs = [(harness.program("REFERENCE"), folder / "theirs"), (harness.program("HOTMEM"), folder / "ours")]
    timings = {}
    harness.print_comparison_header()
    for job in JOBS:
        theirs, timings[job] = harness.side_by_side(rounds, *(partial(trial, *p, job, records) for p in programs))
        harness.print_comparison(job.name, theirs, timings[job])
    theirs_size, our_size = ((home / "packed/memories.jsonl.gz").stat().st_size for _, home in programs)
    print(f"\nOur gzip payload is {our_size / theirs_size - 1:+.1%} against theirs.")
    return timings


def scale(folder: Path, records: int, rounds: int, smaller: dict[Job, harness.Timing]) -> None:
    harness.print_header(f"Job, {records:,} records", "hotmem", "Growth", "Peak MB")
    for job in JOBS:
        (ours,) = harness.side_by_side(rounds, partial(trial, harness.program("HOTMEM"), folder / "ours", job, records))
        growth = ours.seconds / smaller[job].seconds
        harness.print_row(job.name, f"{ours.seconds:.2f} s", f"{growth:.1f}x", f"{ours.peak_mb:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--corpus", type=Path, help="a JSONL file of distinct records, instead of a generated one")
    parser.add_argument("--no-scale", action="store_true", help="leave out the run on ten times as many records")
    args = parser.parse_args()
    with harness.scratch() as folder:
        if args.corpus:
            (folder / "corpus.jsonl").symlink_to(args.corpus.resolve())
            with args.corpus.open("rb") as lines:
                args.records = sum(1 for line in lines if line.strip())
        else:
            make_corpus(folder, args.records, args.shape, args.seed)
        timings = compare(folder, args.records, args.rounds)
    if not (args.no_scale or args.corpus):
        with harness.scratch() as folder:
            make_corpus(folder, 10 * args.records, args.shape, args.seed)
            scale(folder, 10 * args.records, args.rounds, timings)


if __name__ == "__main__":
    main()
