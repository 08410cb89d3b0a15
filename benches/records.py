"""Times the commands on typed records, in a project and on a bare store."""

import argparse
import hashlib
import json
import random
import time
from functools import partial
from pathlib import Path

import harness

ENTITIES = 200
KINDS = ["problem", "options", "decision", "specification", "evidence", "note", "code_link"]


def write_records(project: Path, count: int) -> list[str]:
    """Chains of all seven kinds, each about one entity. Words follow Zipf's law, and the commonest are returned."""
    rng = random.Random(7)
    words = ["".join(rng.choices("etaoinshrdlucmfwypvbgk", k=rng.randint(3, 10))) for _ in range(20_000)]
    acts = project / ".hotmem/records/acts"
    acts.mkdir(parents=True)
    (project / "code.py").write_text("pass\n")
    digest = hashlib.sha256(b"pass\n").hexdigest()

    def prose(length: int) -> str:
        return " ".join(words[int(len(words) ** rng.random()) - 1] for _ in range(length))

    for number in range(ENTITIES):
        common = f"by: person\nentity: part-{number}\n"
        (acts / f"entity-{number}.yaml").write_text(f"id: entity-{number}\nact: entity\n{common}")
        (acts / f"alias-{number}.yaml").write_text(f"id: alias-{number}\nact: alias\nalias: name-{number}\n{common}")
    for number in range(count):
        chain, kind = number // len(KINDS), KINDS[number % len(KINDS)]
        replaces = f"  - supersedes: decision-{chain - 1}\n" if chain % 10 == 1 else ""
        details = {
            "problem": f"acceptance: {prose(15)}\nconstraints:\n  - {prose(10)}\n",
            "options": f"approaches:\n  - {prose(4)}\n  - {prose(4)}\nlinks:\n  - based_on: problem-{chain}\n",
            "decision": f"chosen: {prose(4)}\nrationale: {prose(30)}\nlinks:\n  - selects: options-{chain}\n{replaces}",
            "specification": f"links:\n  - based_on: decision-{chain}\n",
            "evidence": f"use: {prose(5)}\nvalid_until: 2999-01-01\nlinks:\n  - supports: decision-{chain}\n",
            "note": "",
            "code_link": f"path: code.py\ndigest: {digest}\nlinks:\n  - implements: decision-{chain}\n",
        }[kind]
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_780_000_000 + number * 60))
        header = f"id: {kind}-{chain}\nkind: {kind}\ntitle: {prose(8)}\nby: person\ncreated_at: {created}\nmodel: 2\n"
        text = f"---\n{header}about: part-{chain % ENTITIES}\n{details}---\n\n{prose(80)}\n"
        (acts.parent / f"{kind}-{chain}.md").write_text(text)
    return words[:3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    hotmem = harness.program("HOTMEM")
    with harness.scratch() as project:
        query = " ".join(write_records(project, options.records))
        first = harness.run([hotmem, "record", "list", "--limit", "1"], project, " more")
        harness.run([hotmem, "hydrate", "--file", ".hotmem/local/hotmem.sqlite", "--db", "bare.db"], project)

        def memory(name: str, action: str, request: dict[str, str]) -> list[str]:
            (project / name).write_text(json.dumps(request))
            return ["memory", action, "--input-file", name]

        jobs = [
            ("resolve an alias", memory("a", "resolve", {"query": "name-7"}), "exact_entity"),
            ("resolve by likeness", memory("b", "resolve", {"query": "Name 7"}), "entity_candidates"),
            ("neighborhood", memory("c", "neighborhood", {"query": "part-7"}), "decision-7"),
            ("neighborhood of the project", memory("d", "neighborhood", {"query": "project"}), "partial"),
            ("recall", memory("e", "recall", {"entity_ref": "part-7", "query": query}), "score"),
            ("recall in the project", memory("f", "recall", {"query": query}), "partial"),
            ("record check", ["record", "check"], "ok=True"),
            ("record add", ["record", "add", "note", "One more"], "kind=note"),
        ]
        harness.print_header(f"{options.records:,} records", "Project", "Bare store")
        for job, arguments, expect in jobs:
            trials = [
                partial(harness.run, [hotmem, *arguments, *db], project, expect) for db in ([], ["--db", "bare.db"])
            ]
            timings = harness.side_by_side(options.rounds, *trials)
            harness.print_row(job, *(f"{timing.seconds * 1000:.0f} ms" for timing in timings))
        harness.print_row("first command in a clone", f"{first.seconds * 1000:.0f} ms", "")


if __name__ == "__main__":
    main()
