"""How time and memory grow: each command on a store, alone, at three sizes of each shape."""

import argparse

import harness
import jobs
from corpus import Corpus

JOBS = jobs.BACKUP + jobs.QUERIES + jobs.OTHERS
MAIN_JOB = ["hydrate JSONL without vectors", "snapshot", "verify", "hydrate into a new store"]


def measure(chosen: list[jobs.Job], corpus: Corpus, rounds: int) -> list[harness.Timing]:
    with harness.scratch() as folder:
        _, home = jobs.prepare(folder, corpus, chosen)
        return [harness.side_by_side(rounds, job.trial(harness.program("HOTMEM"), home, corpus))[0] for job in chosen]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[10, 100_000, 1_000_000])
    parser.add_argument("--shape", nargs="+", default=["facts", "world"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--main-job", action="store_true", help="only load, snapshot, verify and restore")
    args = parser.parse_args()
    chosen = [job for job in JOBS if job.name in MAIN_JOB or not args.main_job]
    for shape in args.shape:
        columns = [measure(chosen, Corpus(records, shape, args.seed), args.rounds) for records in args.records]
        harness.print_header(f"`{shape}`", *(f"{records:,}" for records in args.records), "Peak MB")
        for job, *timings in zip(chosen, *columns, strict=True):
            harness.print_row(job.name, *map(str, timings), f"{timings[-1].peak_mb:.0f}")


if __name__ == "__main__":
    main()
