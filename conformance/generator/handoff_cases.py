"""Cases for handoff-v1.md."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .formulas import Json, canonical, pretty, set_hash, sha256, spaced
from .packages import FIRST, MANIFEST, PAYLOAD, WRONG, Files, Package, entry, fact, invalid, lines, valid, without

ENTRIES = "session.jsonl"
BRIEF = "resume-brief.json"
SOURCE = {"adapter": "kit", "session_id": "s1"}
# It has the fourth shape, and is the token of no service.
SHAPED = "hotmem_sk_" + "0" * 8


def said(seq: int, text: str = "Fix the cart.", name: str = "", session: str = "s1", /, **more: Any) -> Json:
    source = {**SOURCE, "session_id": session, "source_entry_id": name or f"e{seq}"}
    id = sha256(f"hotmem-handoff-entry:kit:{session}:{source['source_entry_id']}")
    return {"schema_version": 1, "id": id, "seq": seq, "kind": "turn", "text": text, "source": source, **more}


def brief(text: str = "Goal: fix the café's cart.\n", /, **more: Any) -> bytes:
    return pretty({"text": text, "char_count": len(text), **more})


def contract(**keys: Any) -> Json:
    lists: Json = {key: [] for key in ("done", "remaining", "decisions", "risks", "files_edited", "checks")}
    state = {"goal": "Fix the cart.", "status": "completed", "next_action": None, "verification": "not_run"}
    whole = {**lists, **state, "git": {}, "readiness": {"level": "ready", "reasons": []}, **keys}
    return said(
        9, "Nothing to do.", "hotmem:contract", kind="next_action", contract=whole, brief_sha256=sha256(brief())
    )


def handoff(*entries: Json, memories: Sequence[Json] = (FIRST,), **coverage: Any) -> Package:
    entries = entries or (said(1), said(2, "Fixed."))
    hashes = [sha256(canonical(one)) for one in entries] + [memory["content_hash"] for memory in memories]
    by_kind = dict(Counter(one["kind"] for one in entries))
    nothing: Json = {"omitted": [], "redacted": [], "omitted_count": 0, "redacted_count": 0, "recoverable_count": 0}
    manifest = {
        "format": "hotmem-handoff-v1",
        "schema_version": 1,
        "mode": "resume",
        "package_id": set_hash(hashes),
        "handoff_id": "1" * 32,
        "source": SOURCE,
        "target": {},
        "limits": {},
        "files": {},
        "counts": {"entries": len(entries), "memories": len(memories), "entries_by_kind": by_kind},
        "coverage": {"transferred": len(entries), **nothing, **coverage},
    }
    return (
        Package("handoff-v1", manifest).add(ENTRIES, lines(entries)).add(PAYLOAD, lines(memories)).add(BRIEF, brief())
    )


def archive(*entries: Json) -> Package:
    return handoff(*entries).claim(mode="archive")


def generate() -> Files:
    yield from valid(
        "HO-24",
        ("resume", "Two turns, a memory and a brief.", handoff()),
        ("no-memories", "memories.jsonl is empty.", handoff(memories=())),
        ("no-brief", "Archive mode needs no brief.", archive().declare(BRIEF, None).put(BRIEF, None)),
        ("unlisted-brief", "The brief is there, and not part of the package.", archive().declare(BRIEF, None)),
        ("contract", "A contract that names its brief.", handoff(said(1), contract())),
        ("unknown-keys", "In an entry and the manifest.", handoff(said(1, mood="calm")).claim(extra=1)),
        ("spaced-lines", "Entries need not be canonical.", handoff(said(1)).add(ENTRIES, lines([said(1)], spaced))),
        ("further-file", "It is listed and right.", handoff().add("notes.txt", b"notes\n")),
        ("masked", "A mask is not a value.", handoff(said(1, "token=[REDACTED:x]", readable="token=None"))),
    )
    hurt = fact(content_hash=WRONG)
    cut = fact("m1", "billing/refunds", "Five [REDACTED:x].", content_hash=WRONG, source="handoff:kit")
    counts = handoff().manifest["counts"]
    rows: list[tuple[int, str, str, str, Package]] = [
        (1, "missing_manifest", "no-manifest", "The manifest is gone.", handoff().put(MANIFEST, None)),
        (2, "unsupported_schema", "version-2", "A later version.", handoff().claim(schema_version=2)),
        (3, "unknown_mode", "mode", "The mode is replay.", handoff().claim(mode="replay")),
        (4, "invalid_manifest_field", "no-target", "target is missing.", handoff().drop("target")),
        (4, "invalid_manifest_field", "empty-id", "handoff_id is empty.", handoff().claim(handoff_id="")),
        (5, "invalid_file_entry", "short-digest", "A digest of two digits.", handoff().amend(BRIEF, sha256="ab")),
        (6, "path_escape", "parent", "A name leaves the folder.", handoff().declare("../x", entry(b""))),
        (7, "missing_file", "no-entries", "session.jsonl is gone.", handoff().put(ENTRIES, None)),
        (7, "missing_file", "resume-without-brief", "It is not listed.", handoff().declare(BRIEF, None)),
        (8, "size_mismatch", "size", "The size is wrong.", handoff().amend(ENTRIES, size=1)),
        (9, "digest_mismatch", "digest", "The digest is wrong.", handoff().amend(ENTRIES, sha256=WRONG)),
        (9, "digest_mismatch", "further-file", "It differs.", handoff().add("x", b"a").put("x", b"b")),
        (10, "invalid_entry", "no-text", "An entry has no text.", handoff(without(said(1), "text"))),
        (10, "invalid_entry", "contract-status", "No such status.", handoff(contract(status="nearly")).addition()),
        (11, "unknown_entry_kind", "kind", "The kind is thought.", handoff(said(1, kind="thought"))),
        (12, "entry_id_not_derived", "entry-id", "Some other id.", handoff(said(1, id=WRONG))),
        (13, "duplicate_entry_id", "entry-twice", "One source twice.", handoff(said(1), said(2, "Again.", "e1"))),
        (14, "disordered_seq", "seq-falls", "2 comes before 1.", handoff(said(2), said(1))),
        (15, "provenance_mismatch", "other-session", "From s2.", handoff(said(1, "Fix it.", "e1", "s2"))),
        (
            16,
            "record_count_mismatch",
            "count",
            "One memory too many.",
            handoff().claim(counts=counts | {"memories": 2}),
        ),
        (17, "coverage_mismatch", "omitted-count", "The array is empty.", handoff(omitted_count=1)),
        (18, "package_id_mismatch", "package-id", "Some other id.", handoff().claim(package_id=WRONG)),
        (19, "malformed_brief", "char-count", "It counts bytes.", handoff().add(BRIEF, brief("é", char_count=2))),
        (19, "malformed_brief", "swapped-brief", "Resealed.", handoff(contract()).add(BRIEF, brief("x")).addition()),
        (20, "secret_content", "assignment", "A false alarm counts.", handoff(said(1, "max_tokens=4096"))),
        (20, "secret_content", "across-lines", "In the brief.", handoff().add(BRIEF, brief("the bearer\ninstrument"))),
        (20, "secret_content", "in-a-tag", "Shape 4.", handoff(memories=[fact(tags=[SHAPED])]).addition()),
        (21, "invalid_memory_record", "memory-hash", "It is short.", handoff(memories=[fact(content_hash="ab")])),
        (22, "content_hash_mismatch", "edited-memory", "The hash is of other text.", handoff(memories=[hurt])),
        (22, "content_hash_mismatch", "hashed-too-early", "With a contract.", handoff(contract(), memories=[cut])),
        (23, "duplicate_id", "memory-twice", "Two m1.", handoff(memories=[FIRST, fact("m1", "other")])),
    ]
    for rule, reason, name, description, package in rows:
        yield from invalid(f"HO-{rule}", reason, (name, description, package))
