"""Each command that HotMem 0.2.6 also has, beside it: first on one corpus, and then as ratios on others."""

import argparse
from collections.abc import Iterator

import harness
import jobs
from corpus import Corpus

OTHER_CORPORA = [(10, "facts"), (100_000, "world"), (10_000, "notes"), (10, "huge")]
JOBS = jobs.BACKUP + jobs.THEIR_GZIP + jobs.QUERIES


def compare(corpus: Corpus, rounds: int, gzip_sizes: list[str]) -> Iterator[list[harness.Timing]]:
    with harness.scratch() as folder:
        homes = jobs.prepare(folder, corpus, JOBS)
        programs = list(zip((harness.program("REFERENCE"), harness.program("HOTMEM")), homes, strict=True))
        for job in JOBS:
            yield harness.side_by_side(rounds, *(job.trial(program, home, corpus) for program, home in programs))
        theirs, ours = ((home / "packed/memories.jsonl.gz").stat().st_size for home in homes)
        gzip_sizes.append(f"{ours / theirs - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-others", action="store_true", help="leave out the other corpora")
    args = parser.parse_args()
    sizes: list[str] = []
    harness.print_comparison_header()
    for job, timings in zip(
        JOBS, compare(Corpus(args.records, args.shape, args.seed), args.rounds, sizes), strict=True
    ):
        harness.print_comparison(job.name, *timings)
    print(f"\nOur gzip payload is {sizes.pop()} against theirs.")
    if args.no_others:
        return
    corpora = [Corpus(records, shape, args.seed) for records, shape in OTHER_CORPORA]
    columns = [[harness.ratio(*timings) for timings in compare(corpus, args.rounds, sizes)] for corpus in corpora]
    harness.print_header("Ratio", *map(str, corpora))
    for job, *ratios in zip(JOBS, *columns, strict=True):
        harness.print_row(job.name, *ratios)
    harness.print_row("size of our gzip", *sizes)


if __name__ == "__main__":
    main()
