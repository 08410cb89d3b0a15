"""Writes a corpus in the formats that hotmem imports but does not export."""

import itertools
import json
import sqlite3
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

Records = Iterator[dict[str, Any]]


def write_document(path: Path, head: dict[str, Any], key: str, items: Iterable[object]) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.write(f'{json.dumps(head)[:-1]}, "{key}": ')
        out.writelines(as_array(items))
        out.write("}")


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


def as_uuid(record: dict[str, Any]) -> str:
    return str(uuid.UUID(record["id"]))


def points(records: Records) -> Iterator[dict[str, Any]]:
    for r in records:
        payload = {"data": r["fact_text"], "user_id": r["namespace"], "created_at": r["created_at"], **r["metadata"]}
        yield {"id": as_uuid(r), "payload": payload}


def pgvector(path: Path, records: Records) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(point) + "\n" for point in points(records))


def qdrant(path: Path, records: Records) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.write('{"result": {"points": ')
        out.writelines(as_array(points(records)))
        out.write(', "next_page_offset": null}, "status": "ok"}')


def openmemory(path: Path, records: Records) -> None:
    items = (
        {"id": as_uuid(r), "content": r["fact_text"], "metadata": r["metadata"], "state": "active"} for r in records
    )
    write_document(path, {"user": {"user_id": "bench"}}, "memories", items)


def as_array(items: Iterable[object]) -> Iterator[str]:
    yield "["
    yield from (("," if number else "") + json.dumps(item) + "\n" for number, item in enumerate(items))
    yield "]"


def write_zip(path: Path, members: dict[str, Iterable[str]]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, pieces in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for piece in pieces:
                    member.write(piece.encode())


def chatgpt_export(path: Path, records: Records, message: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    chats = (
        {"id": as_uuid(r), "create_time": 1.7e9, "current_node": "1", "mapping": {"1": {"message": message(r)}}}
        for r in records
    )
    write_zip(path, {"conversations.json": as_array(chats)})


def chatgpt(path: Path, records: Records) -> None:
    chatgpt_export(path, records, lambda r: {"author": {"role": "user"}, "content": {"parts": [r["fact_text"]]}})


def chatgpt_saved(path: Path, records: Records) -> None:
    def saved(r: dict[str, Any]) -> dict[str, Any]:
        # The corpus repeats its texts, and equal texts are one saved memory.
        content = {"parts": [f"{r['fact_text']} {r['id']}"]}
        return {"author": {"role": "assistant"}, "recipient": "bio", "content": content}

    chatgpt_export(path, records, saved)


def claude(path: Path, records: Records) -> None:
    chats = ({"uuid": as_uuid(r), "chat_messages": [{"sender": "human", "text": r["fact_text"]}]} for r in records)
    write_zip(path, {"conversations.json": as_array(chats)})


def xlsx(path: Path, records: Records) -> None:
    """As Excel writes it, with every text in the shared table."""
    rows = itertools.chain([("id", "text", "tags")], ((r["id"], r["fact_text"], ", ".join(r["tags"])) for r in records))
    numbers = itertools.count()
    links = "".join(
        f'<Relationship Id="{kind}" Type="/{kind}" Target="{kind}.xml"/>' for kind in ("worksheet", "sharedStrings")
    )
    with tempfile.TemporaryFile("w+", encoding="utf-8") as sheet:

        def shared_texts() -> Iterator[str]:
            for row in rows:
                print("<row>", *(f'<c t="s"><v>{next(numbers)}</v></c>' for _ in row), "</row>", sep="", file=sheet)
                yield "".join(f"<si><t>{escape(text)}</t></si>" for text in row)
            sheet.seek(0)

        members: dict[str, Iterable[str]] = {
            "[Content_Types].xml": [],
            "xl/workbook.xml": ['<workbook><sheet name="Data" r:id="worksheet"/></workbook>'],
            "xl/_rels/workbook.xml.rels": [f"<Relationships>{links}</Relationships>"],
            "xl/sharedStrings.xml": itertools.chain(["<sst>"], shared_texts(), ["</sst>"]),
            "xl/worksheet.xml": itertools.chain(["<sheetData>"], sheet, ["</sheetData>"]),
        }
        write_zip(path, members)


# Each with what follows `--from`.
WRITERS: dict[Callable[[Path, Records], None], str] = {
    cogx: "cogx",
    letta: "letta",
    langgraph: "langgraph",
    pam: "pam",
    mif: "mif",
    haft: "haft",
    pgvector: "mem0",
    qdrant: "mem0",
    openmemory: "mem0",
    chatgpt: "chatgpt --conversations",
    chatgpt_saved: "chatgpt",
    claude: "claude --conversations",
    xlsx: "csv",
}
