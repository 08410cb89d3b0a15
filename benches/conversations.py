"""How often search finds the right turn of the long conversations in tests/search/conversations.

usage: benches/run conversations [--model NAME] [--reranker none]

It fails if the right turn is among the first five hits for fewer than 78% of the questions.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import harness

BAR = 0.78
SOURCES = Path(__file__).parent.parent / "tests/search/conversations"
KINDS = {"?": "paraphrase", "=": "ordinary", "!": "none"}


def convert(source: Path, folder: Path) -> None:
    """Writes a store and its questions, in the form that the shared score-recall reads too."""
    turns: list[dict[str, str]] = []
    questions: dict[str, dict[str, Any]] = {}
    time = ""
    for line in source.read_text().splitlines():
        mark, _, rest = line.partition(" ")
        if mark == "@":
            time = rest
        elif mark in KINDS:
            question = questions.setdefault(rest, {"question": rest, "kind": KINDS[mark], "ids": []})
            question["ids"] += [] if mark == "!" else [turns[-1]["id"]]
        else:
            name = f"turn-{len(turns) + 1}"
            turns.append({"id": name, "identifier": name, "fact_text": line, "created_at": time})
    (folder / f"{source.stem}.jsonl").write_text("".join(json.dumps(turn) + "\n" for turn in turns))
    (folder / f"{source.stem}.questions.json").write_text(json.dumps({"questions": list(questions.values())}))


def hotmem(folder: Path, *arguments: str) -> tuple[Any, str]:
    """Its result and its warnings."""
    passed = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "HOTMEM_MODELS"))}
    command = [harness.program("HOTMEM"), "--json", *arguments]
    environment = {"HOME": str(folder), **passed}
    run = subprocess.run(command, cwd=folder, env=environment, check=False, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{command} failed:\n{run.stdout}{run.stderr}")
    return json.loads(run.stdout), run.stderr


def score(folder: Path, name: str, flags: list[str]) -> float:
    """Prints a row, and returns the share of the questions with an answer for which it was found."""
    held: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    for store in folder.glob("*.jsonl"):
        for label in json.loads(store.with_suffix(".questions.json").read_text())["questions"]:
            hits, warnings = hotmem(folder, "search", label["question"], "--db", f"{store.stem}.db", *flags)
            is_found, is_doubted = any(hit["memory_id"] in label["ids"] for hit in hits), not hits or bool(warnings)
            tried[label["kind"]] += 1
            held[label["kind"]] += is_found if label["ids"] else is_doubted
    share = (held.total() - held["none"]) / (tried.total() - tried["none"])
    harness.print_row(name, f"{share:.0%}", *(f"{held[kind]} of {tried[kind]}" for kind in KINDS.values()))
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="e5-small-v2")
    parser.add_argument("--reranker", default="auto")
    args = parser.parse_args()
    with harness.scratch() as folder:
        for source in SOURCES.glob("*.txt"):
            convert(source, folder)
            hotmem(folder, "hydrate", "--file", f"{source.stem}.jsonl", "--db", f"{source.stem}.db")
        harness.print_header("Search", "Found", "In other words", "In their own", "No answer, and said so")
        score(folder, "words", [])
        for db in folder.glob("*.db"):
            hotmem(folder, "embed", "--db", db.name, "--model", args.model)
        sys.exit(score(folder, args.model, ["--reranker", args.reranker]) < BAR)


if __name__ == "__main__":
    main()
