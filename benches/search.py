"""`search` as a whole process beside HotMem 0.2.6, for each kind of query."""

import argparse
import itertools
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import harness
from corpus import Corpus

Ask = Callable[[random.Random, list[str], str], str]


def with_typo(rng: random.Random, words: list[str], _: str) -> str:
    word = max(words, key=len)
    at = rng.randrange(1, len(word) - 1)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


# Each makes a query from the words and the identifier of one record.
QUERIES: dict[str, Ask] = {
    "one word": lambda rng, words, _: rng.choice(words),
    "a question with four of a record's words": lambda rng, words, _: f"what is {' '.join(rng.sample(words, 4))}?",
    "a record's whole text": lambda _, words, __: " ".join(words),
    "a word with a typo": with_typo,
    "an identifier": lambda _, __, identifier: identifier,
    "words that no record has": lambda *_: "when does the quarterly invoice approval happen?",
    "Japanese, which takes a scan": lambda *_: "記憶の設計",
}


def searches(program: str, folder: Path, db: str, queries: list[str]) -> Callable[[], harness.Timing]:
    waiting = iter(queries)
    return lambda: harness.run([program, "search", "--db", db, "--", next(waiting)], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="queries of each kind")
    args = parser.parse_args()
    ours, theirs, rng = harness.program("HOTMEM"), harness.program("REFERENCE"), random.Random(args.seed)
    with harness.scratch() as folder:
        corpus = Corpus(args.records, args.shape, args.seed)
        corpus.place(folder)
        records = list(itertools.islice(corpus.read(), 200))
        harness.run([ours, "hydrate", "--file", "corpus.jsonl", "--db", "ours.db"], folder)
        shutil.copy(folder / "ours.db", folder / "theirs.db")
        # Its first run adds its own indexes.
        harness.run([theirs, "search", "--db", "theirs.db", "word"], folder)

        harness.print_comparison_header()
        for name, ask in QUERIES.items():
            chosen = rng.choices(records, k=args.rounds)
            queries = [ask(rng, record["fact_text"].split(), record["identifier"]) for record in chosen]
            trials = [searches(theirs, folder, "theirs.db", queries), searches(ours, folder, "ours.db", queries)]
            harness.print_comparison(f"search for {name}", *harness.side_by_side(args.rounds, *trials))


if __name__ == "__main__":
    main()
