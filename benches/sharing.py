"""`sync` of two stores through a folder, signed and encrypted: at first, and again after a long history."""

import argparse
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import harness
from corpus import Corpus
from harness import Timing
from repository import hotmem, typical

CHANGES = 100


def change(db: Path, records: int, seed: int) -> None:
    with closing(sqlite3.connect(db)) as store, store:
        rowids = random.Random(seed).sample(range(1, records + 1), CHANGES)
        edit = f"UPDATE memories SET fact_text = fact_text || ' (revised {seed})' WHERE rowid = ?"
        store.executemany(edit, [(rowid,) for rowid in rowids])


def files(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in (folder / "repo").rglob("*.age")}


def print_row(job: str, timing: Timing, written: float = 0) -> None:
    size = f"{written / 1e6:.3g} MB" if written > 1e6 else f"{written / 1e3:.0f} KB" if written else ""
    harness.print_row(job, str(timing), size, f"{timing.peak_mb:.0f}")


def measure(folder: Path, records: int, seeds: range, when: str) -> None:
    idle, send, take, sizes = [], [], [], []
    for seed in seeds:
        change(folder / "a.db", records, seed)
        before = files(folder)
        send.append(hotmem(folder, "sync --db a.db", f"sent={CHANGES},"))
        sizes.append(sum(size for path, size in files(folder).items() if path not in before))
        take.append(hotmem(folder, "sync --db b.db", f"changed={CHANGES},"))
        idle.append(hotmem(folder, "sync --db b.db", "sent=0, added=0, changed=0,"))
    print_row(f"nothing to do{when}", typical(idle))
    print_row(f"send {CHANGES} edits{when}", typical(send), sorted(sizes)[len(sizes) // 2])
    print_row(f"take them{when}", typical(take))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    parser.add_argument("--history", type=int, default=300, help="how many syncs lie between the two measurements")
    args = parser.parse_args()
    with harness.scratch() as folder:
        Corpus(args.records, args.shape, 1).place(folder)
        hotmem(folder, "hydrate --file corpus.jsonl --db a.db")
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        (folder / "team").write_text("bench " + (folder / "key.pub").read_text())
        join = "sync --repo repo --signers team --sign-key key --db"
        harness.print_header(f"{args.records:,} `{args.shape}`", "Time", "Written", "Peak MB")
        print_row("first sync", hotmem(folder, f"{join} a.db", f"sent={args.records},"), sum(files(folder).values()))
        print_row("join with a new store", hotmem(folder, f"{join} b.db", f"added={args.records},"))
        measure(folder, args.records, range(7), "")
        for seed in range(7, 7 + args.history):
            change(folder / "a.db", args.records, seed)
            hotmem(folder, "sync --db a.db")
        hotmem(folder, "sync --db b.db")
        measure(folder, args.records, range(7 + args.history, 14 + args.history), f", {args.history} syncs later")


if __name__ == "__main__":
    main()
