"""Every exporter and importer, alone. What hotmem cannot export is written by sources.py, from the same corpus."""

import argparse
from collections.abc import Callable
from pathlib import Path

import harness
import sources
from corpus import Corpus
from jobs import Job

# Past this many, a format with a file for each memory measures only the file system.
MOST_FILES = 100_000
EXPORTED = {"mem0": "out.json", "mcp-memory": "out.jsonl", "markdown": "notes", "okf": "bundle", "csv": "out.csv"}
HAS_FILES = {"markdown", "okf", "haft"}


def write(writer: Callable[[Path, sources.Records], None], path: Path, corpus: Corpus) -> None:
    writer(path, corpus.read())


def measure(corpus: Corpus, rounds: int, most_files: int, only: list[str]) -> dict[str, harness.Timing]:
    timings = {}
    with harness.scratch() as folder:

        def time(job: Job) -> None:
            timings[job.name] = harness.side_by_side(rounds, job.trial(harness.program("HOTMEM"), folder, corpus))[0]

        def time_import(name: str, system: str, source: str) -> None:
            arguments = f"import --from {system} --db {source} --target new.db"
            time(Job(f"import `{name}`", arguments, "invalid=0", "new.db"))
            harness.run([harness.program("HOTMEM"), "inspect", "new.db"], folder, f"record_count={corpus.records}\n")
            harness.remove(folder / source)

        def is_wanted(name: str) -> bool:
            return (name in only or not only) and (name not in HAS_FILES or corpus.records <= most_files)

        corpus.place(folder)
        if any(map(is_wanted, EXPORTED)):
            harness.run([harness.program("HOTMEM"), *"hydrate --file corpus.jsonl --db brain.db".split()], folder)
        for system, path in EXPORTED.items():
            if is_wanted(system):
                time(
                    Job(f"export `{system}`", f"export --to {system} --db brain.db --out {path}", "exported={n},", path)
                )
                time_import(system, system, path)
        for writer, system in sources.WRITERS.items():
            if is_wanted(writer.__name__):
                harness.aside(write, writer, folder / "source", corpus)
                time_import(writer.__name__, system, "source")
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[10, 100_000, 1_000_000])
    parser.add_argument("--shape", default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--most-files", type=int, default=MOST_FILES)
    parser.add_argument("--only", nargs="+", default=[], help="the formats to measure, as the table names them")
    args = parser.parse_args()
    corpora = [Corpus(records, args.shape, args.seed) for records in args.records]
    columns = [measure(corpus, args.rounds, args.most_files, args.only) for corpus in corpora]
    harness.print_header(f"`{args.shape}`", *(f"{records:,}" for records in args.records), "Peak MB")
    for name in columns[0]:
        peak = max(column[name].peak_mb for column in columns if name in column)
        harness.print_row(name, *(str(column.get(name, "")) for column in columns), f"{peak:.0f}")


if __name__ == "__main__":
    main()
