"""What an archive, a signature and encryption add to a snapshot and to its restore."""

import argparse
import subprocess
from functools import partial
from pathlib import Path

import harness
from corpus import Corpus

# Each row's name, file and options. The first is what the others are compared with.
CONTAINERS = [
    ("folder", "b", "", ""),
    ("`.tar`", "b.tar", "", ""),
    ("`.tar`, signed", "s.tar", "--sign-key key", "--signers signers"),
    ("`.tar.age`", "b.tar.age", "--encrypt-to key.pub", "--identity key"),
    ("`.tar.age`, signed", "s.tar.age", "--encrypt-to key.pub --sign-key key", "--identity key --signers signers"),
]


def trial(folder: Path, arguments: str, output: str, expect: str) -> harness.Timing:
    harness.remove(folder / output)
    return harness.run([harness.program("HOTMEM"), *arguments.split()], folder, expect)


def compare(folder: Path, payload: str, records: int, rounds: int) -> None:
    snapshots, restores = [], []
    for _, file, seal, trust in CONTAINERS:
        snapshot = f"snapshot --db brain.db --file {file} {payload} {seal}"
        snapshots.append(partial(trial, folder, snapshot, file, f"exported={records},"))
        restores.append(
            partial(trial, folder, f"hydrate --file {file} --db new.db {trust}", "new.db", f"loaded={records},")
        )
    columns = [harness.side_by_side(rounds, *trials) for trials in (snapshots, restores)]
    harness.print_header(f"`{payload}` as", "Snapshot", "Added", "Restore", "Added")
    for row, (name, *_) in enumerate(CONTAINERS):
        cells = ((str(times[row]), f"{times[row].seconds / times[0].seconds - 1:+.0%}") for times in columns)
        harness.print_row(name, *(cell for pair in cells for cell in pair))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plain", action="store_true", help="do not compress the payload")
    args = parser.parse_args()
    with harness.scratch() as folder:
        Corpus(args.records, args.shape, args.seed).place(folder)
        trial(folder, "hydrate --file corpus.jsonl --db brain.db", "brain.db", f"loaded={args.records},")
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        (folder / "signers").write_text("bench " + (folder / "key.pub").read_text())
        compare(folder, "--package" if args.plain else "--gz", args.records, args.rounds)


if __name__ == "__main__":
    main()
