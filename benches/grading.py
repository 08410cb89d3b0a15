"""Times `conformance check` beside `verify`, and a whole reader suite."""

import argparse
from functools import partial

import harness
from backup import make_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    hotmem = harness.program("HOTMEM")
    with harness.scratch() as folder:
        make_corpus(folder, args.records, args.shape, args.seed)
        harness.run([hotmem, *"hydrate --file corpus.jsonl --db brain.db".split()], folder)
        harness.run([hotmem, *"snapshot --db brain.db --file package --package".split()], folder)
        jobs = {
            "verify": ["verify", "package"],
            "verify --strict": ["verify", "--strict", "package"],
            "conformance check": ["conformance", "check", "package"],
            "conformance reader, on hotmem verify": ["conformance", "reader", "--", hotmem, "verify"],
        }
        trials = (partial(harness.run, [hotmem, *arguments], folder) for arguments in jobs.values())
        harness.print_header("Job", "Time", "Peak MB")
        for job, timing in zip(jobs, harness.side_by_side(args.rounds, *trials), strict=True):
            harness.print_row(job, f"{timing.seconds:.3f} s", f"{timing.peak_mb:.0f}")


if __name__ == "__main__":
    main()
