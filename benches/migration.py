"""Every exporter and importer, alone. What hotmem cannot export is written here, from the same corpus."""

import argparse
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import harness
from corpus import Corpus
from jobs import Job

Records = Iterator[dict[str, Any]]
# Past this many, a format with a file for each memory measures only the file system.
MOST_FILES = 100_000
EXPORTED = {"mem0": "out.json", "mcp-memory": "out.jsonl", "markdown": "notes", "okf": "bundle"}
HAS_FILES = {"markdown", "okf", "haft"}


def write_document(path: Path, head: dict[str, Any], key: str, items: Iterable[object]) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.write(f'{json.dumps(head)[:-1]}, "{key}": [')
        out.writelines(("," if number else "") + json.dumps(item) + "\n" for number, item in enumerate(items))
        out.write("]}")


def memories(records: Records) -> Iterator[dict[str, Any]]:
    return ({"id": r["id"], "content": r["fact_text"], "tags": r["tags"], "metadata": r["metadata"]} for r in records)


def cogx(path: Path, records: Records) -> None:
    path.mkdir()
    (path / "manifest.json").write_text(json.dumps({"cogx_version": "0.2"}))
    with (path / "memories.jsonl").open("w", encoding="utf-8") as out:
        for memory in memories(records):
            print(json.dumps({"external_system": "bench", "external_id": memory.pop("id"), **memory}), file=out)


def letta(path: Path, records: Records) -> None:
    blocks = ({"id": r["id"], "label": r["id"], "value": r["fact_text"], "metadata": r["metadata"]} for r in records)
    write_document(path, {"agents": []}, "blocks", blocks)


def langgraph(path: Path, records: Records) -> None:
    rows = ((r["namespace"], r["id"], json.dumps({"text": r["fact_text"]}), r["created_at"]) for r in records)
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("CREATE TABLE store (prefix TEXT, key TEXT, value TEXT, created_at TEXT, updated_at TEXT)")
        store.executemany("INSERT INTO store VALUES (?, ?, ?, ?, NULL)", rows)


def pam(path: Path, records: Records) -> None:
    write_document(path, {"schema": "portable-ai-memory", "owner": {"id": "bench"}}, "memories", memories(records))


def mif(path: Path, records: Records) -> None:
    write_document(path, {"mif_version": "2.0"}, "memories", memories(records))


def haft(path: Path, records: Records) -> None:
    (path / "notes").mkdir(parents=True)
    (path / "project.yaml").write_text("id: bench\nname: Bench\n")
    for r in records:
        header = f"id: note-{r['id']}\nkind: Note\nversion: 1\nstatus: active\ncreated_at: {r['created_at']}"
        (path / f"notes/note-{r['id']}.md").write_text(f"---\n{header}\n---\n\n{r['fact_text']}\n", encoding="utf-8")


WRITERS: list[Callable[[Path, Records], None]] = [cogx, letta, langgraph, pam, mif, haft]


def write(writer: Callable[[Path, Records], None], path: Path, corpus: Corpus) -> None:
    writer(path, corpus.read())


def measure(corpus: Corpus, rounds: int) -> dict[str, harness.Timing]:
    timings = {}
    with harness.scratch() as folder:

        def time(job: Job) -> None:
            timings[job.name] = harness.side_by_side(rounds, job.trial(harness.program("HOTMEM"), folder, corpus))[0]

        def time_import(system: str, source: str) -> None:
            arguments = f"import --from {system} --db {source} --target new.db"
            time(Job(f"import `{system}`", arguments, "invalid=0", "new.db"))
            harness.run([harness.program("HOTMEM"), "inspect", "new.db"], folder, f"record_count={corpus.records}\n")
            harness.remove(folder / source)

        def is_wanted(system: str) -> bool:
            return system not in HAS_FILES or corpus.records <= MOST_FILES

        corpus.place(folder)
        harness.run([harness.program("HOTMEM"), *"hydrate --file corpus.jsonl --db brain.db".split()], folder)
        for system, path in EXPORTED.items():
            if is_wanted(system):
                time(
                    Job(f"export `{system}`", f"export --to {system} --db brain.db --out {path}", "exported={n},", path)
                )
                time_import(system, path)
        for writer in WRITERS:
            if is_wanted(writer.__name__):
                harness.aside(write, writer, folder / "source", corpus)
                time_import(writer.__name__, "source")
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[10, 100_000, 1_000_000])
    parser.add_argument("--shape", default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    columns = [measure(Corpus(records, args.shape, args.seed), args.rounds) for records in args.records]
    harness.print_header(f"`{args.shape}`", *(f"{records:,}" for records in args.records), "Peak MB")
    for name in columns[0]:
        peak = max(column[name].peak_mb for column in columns if name in column)
        harness.print_row(name, *(str(column.get(name, "")) for column in columns), f"{peak:.0f}")


if __name__ == "__main__":
    main()
