"""Nightly backups beside restic, with 1% of the records changed each night. Both repositories are encrypted folders."""

import argparse
import hashlib
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import harness
from corpus import Corpus
from harness import Timing


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def change(db: Path, records: int, night: int) -> None:
    with closing(sqlite3.connect(db)) as store, store:
        for rowid in random.Random(night).sample(range(1, records + 1), records // 100):
            name, text = store.execute("SELECT identifier, fact_text FROM memories WHERE rowid = ?", [rowid]).fetchone()
            text += f" (revised {night})"
            edit = text, hashlib.sha256(f"{name}:{text}".encode()).hexdigest(), rowid
            store.execute("UPDATE memories SET fact_text = ?, content_hash = ? WHERE rowid = ?", edit)


def hotmem(folder: Path, arguments: str, expect: str = "") -> Timing:
    return harness.run([harness.program("HOTMEM"), *arguments.split()], folder, expect)


def restic(folder: Path, arguments: str) -> Timing:
    program = Path(harness.program("PEERS"), "restic/bin/restic")
    return harness.run([program, "--repo", "theirs", "--password-file", "key.pub", *arguments.split()], folder)


def their_night(folder: Path) -> Timing:
    """The copy of the store is not timed."""
    shutil.copyfile(folder / "brain.db", folder / "copy.db")
    return restic(folder, "backup copy.db")


def into_new_store(folder: Path, arguments: str, expect: str) -> Timing:
    harness.remove(folder / "new.db")
    return hotmem(folder, f"{arguments} --db new.db", expect)


def typical(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(t.seconds for t in timings), max(t.peak_mb for t in timings))


def back_up(folder: Path, records: int, nights: int) -> None:
    create = "backup create --db brain.db --repo ours --encrypt-to key.pub --sign-key key --time 2026-01-{:02}"
    restic(folder, "init")
    harness.print_comparison_header("restic")
    harness.print_comparison("first backup", their_night(folder), hotmem(folder, create.format(1), "kind=base"))
    first = [size(folder / name) for name in ("theirs", "ours")]
    theirs, ours = [], []
    for night in range(1, nights + 1):
        harness.aside(change, folder / "brain.db", records, night)
        theirs.append(their_night(folder))
        ours.append(hotmem(folder, create.format(night + 1), f"record_count={records},"))
    harness.print_comparison("a night", typical(theirs), typical(ours))
    harness.print_comparison(
        "check all", restic(folder, "check --read-data"), hotmem(folder, "backup check --repo ours --identity key")
    )
    nightly = [(size(folder / name) - start) / nights for name, start in zip(("theirs", "ours"), first, strict=True)]
    for name, (their_bytes, our_bytes) in (("size of the first backup", first), ("size of a night", nightly)):
        sizes = (f"{count / 1e6:.3g} MB" for count in (their_bytes, our_bytes))
        harness.print_row(name, *sizes, f"{their_bytes / our_bytes:.1f}x", "", "")


def restore(folder: Path, records: int, nights: int, rounds: int) -> None:
    hotmem(folder, "snapshot --db brain.db --file plain --package --gz")
    trials = {"`hydrate` of a plain package": partial(into_new_store, folder, "hydrate --file plain", f"={records},")}
    for night in sorted({0, nights // 2, nights}):
        arguments = f"backup restore --repo ours --identity key --signers signers --at 2026-01-{night + 1:02}"
        trials[f"`backup restore` of night {night}"] = partial(into_new_store, folder, arguments, f"={records},")
    timings = harness.side_by_side(rounds, *trials.values())
    hotmem(folder, "diff brain.db new.db --exit-code")
    harness.print_header("Restore", "Time", "Of `hydrate`", "Peak MB")
    for name, timing in zip(trials, timings, strict=True):
        harness.print_row(name, str(timing), harness.ratio(timing, timings[0]), f"{timing.peak_mb:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nights", type=int, choices=range(1, 31), default=30, metavar="1..30")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with harness.scratch() as folder:
        Corpus(args.records, args.shape, args.seed).place(folder)
        hotmem(folder, "hydrate --file corpus.jsonl --db brain.db", f"loaded={args.records},")
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", os.fspath(folder / "key")]
        subprocess.run(keygen, check=True)
        (folder / "signers").write_text("bench " + (folder / "key.pub").read_text())
        back_up(folder, args.records, args.nights)
        restore(folder, args.records, args.nights, args.rounds)


if __name__ == "__main__":
    main()
