"""Cases for delta-v1.md."""

from collections.abc import Callable
from typing import Any

from .formulas import Json, canonical, gzip_member, set_hash, sha256, spaced
from .packages import (
    FIRST,
    MANIFEST,
    SECOND,
    TIME,
    WRONG,
    Files,
    Package,
    entry,
    fact,
    hashes_of,
    invalid,
    lines,
    valid,
    warning,
    without,
)

OPERATIONS = "operations.jsonl"
OPERATIONS_GZ = "operations.jsonl.gz"
BASE = (FIRST, SECOND, fact("m3", "team/standup", "At ten."))

# What the fingerprint has for a field that a record leaves out.
DEFAULTS: Json = {
    **dict.fromkeys(("byte_length", "byte_offset", "created_at", "fact_summary", "provenance", "ttl_seconds")),
    **dict.fromkeys(("content_hash", "fact_text", "identifier", "namespace", "source", "source_checksum"), ""),
    **{"importance": 0.5, "memory_type": "fact", "metadata": {}, "promotion_candidate": 0, "promotion_state": "HOT"},
    **{"schema_version": 1, "source_format": "", "source_uri": "", "tags": [], "tier": "hot"},
}


def fingerprint(record: Json) -> str:
    covered = {key: record.get(key, default) for key, default in DEFAULTS.items()}
    covered["fact_text"] = covered["fact_text"] or ""
    covered["memory_type"] = "file" if covered["memory_type"] == "file" else "fact"
    covered["content_hash"] = covered["content_hash"] or sha256(f"{covered['identifier']}:{covered['fact_text']}")
    return sha256("v1:" + canonical(covered))


def operation(op: str, before: Json | None, after: Json | None, /, **more: Any) -> Json:
    expected, resulting = (fingerprint(record) if record else None for record in (before, after))
    id = more.get("record_id", (after or before or {})["id"])
    keys = {"op": op, "record_id": id, "op_id": sha256(f"{op}:{id}:{resulting or expected}")}
    fingerprints = {"expected_pre_fingerprint": expected, "resulting_fingerprint": resulting}
    return keys | fingerprints | ({"record": DEFAULTS | after} if after else {}) | more


def adding(**fields: Any) -> Json:
    return operation("upsert", None, fact("m4", "billing/fees", "None for a café.") | fields)


EDIT = operation("upsert", FIRST, fact(fact_text="Ten days.", content_hash=sha256("billing/refunds:Ten days.")))
DELETE = operation("delete", SECOND, None)


def delta(*operations: Json, text: bytes | None = None, **counts: int) -> Package:
    added = sum(one.get("expected_pre_fingerprint") is None for one in operations)
    deleted = sum(one["op"] == "delete" for one in operations)
    changed = max(len(operations) - added - deleted, 0)
    manifest = {
        "format": "hotmem-delta-v1",
        "schema_version": 1,
        "fingerprint_version": 1,
        "created_at": TIME,
        "base": {"logical_id": hashes_of(BASE), "record_count": len(BASE)},
        "counts": {"added": added, "changed": changed, "removed_since_base": deleted, "total_ops": len(operations)}
        | counts,
        "files": {},
    }
    return Package("delta-v1", manifest).add(OPERATIONS, lines(operations) if text is None else text)


def gzipped(pack: Callable[[bytes], bytes] = gzip_member) -> Package:
    package = delta(EDIT).put(OPERATIONS, None).declare(OPERATIONS, None).add(OPERATIONS_GZ, pack(lines([EDIT])))
    return package.amend(OPERATIONS_GZ, decompressed_sha256=sha256(lines([EDIT])))


def with_every_key() -> Package:
    package = delta(EDIT, DELETE).addition()
    state = set_hash(fingerprint(record) for record in BASE)
    return package.claim(
        base=package.manifest["base"] | {"state_fingerprint": state, "id": sha256(lines(BASE))},
        resulting_state_fingerprint=set_hash([EDIT["resulting_fingerprint"], fingerprint(BASE[2])]),
        unchanged={"count": 1, "sum": BASE[2]["content_hash"][:16]},
        namespace_filter=[""],
        allow_mass_delete=False,
    )


def generate() -> Files:
    link = operation("amend", FIRST, FIRST | {"parent_memory": "m2"}, expected_pre_columns={"updated_at": TIME})
    blurred = adding(fact_text=None, fact_summary="In short.", memory_type="episode")
    blurred = adding(**blurred["record"] | {"content_hash": sha256("billing/fees:")})
    yield from valid(
        "DEL-22",
        ("upserts", "A change and an addition.", delta(EDIT, adding())),
        ("no-operations", "Nothing has changed.", delta()),
        ("gzip", "A compressed payload.", gzipped()),
        ("unsent-delete", "A record is gone, and no operation says which.", delta(removed_since_base=1)),
        ("unknown-keys", "In an operation and the manifest.", delta(EDIT | {"why": "typo"}).claim(extra=1)),
        ("unlisted-file", "It is no part of the delta.", delta(EDIT).put("notes.txt", b"notes\n")),
        (
            "as-written",
            "A null and a version are hashed as given.",
            delta(adding(promotion_state=None, schema_version=2)),
        ),
        ("blurred-fields", "The fingerprint has other values than the record.", delta(blurred)),
        ("delete", "A record of the base goes.", delta(DELETE).addition()),
        ("amend", "Only extra columns change.", delta(link).addition()),
        ("raw-columns", "They are beside the record.", delta(adding() | {"raw_columns": {"tier": None}}).addition()),
        ("every-key", "The manifest has all optional keys.", with_every_key()),
    )
    spread = delta(EDIT, text=lines([EDIT], spaced))
    yield from warning("DEL-20", "not_canonical", ("spaced", "There are spaces after commas.", spread))
    yield from warning("DEL-21", "not_sorted", ("unsorted", "m4 comes before m1.", delta(adding(), EDIT)))

    def edit() -> Package:
        return delta(EDIT)

    def unpacked(digest: str | None) -> Package:
        return gzipped().amend(OPERATIONS_GZ, decompressed_sha256=digest)

    other_id = operation("upsert", FIRST, EDIT["record"] | {"id": "m3"}, record_id="m1")
    other_record = EDIT | {"record": EDIT["record"] | {"importance": 0.9}}
    rows: list[tuple[int, str, str, str, Package]] = [
        (1, "missing_manifest", "no-manifest", "The manifest is gone.", edit().put(MANIFEST, None)),
        (2, "malformed_manifest", "no-base", "base is missing.", edit().drop("base")),
        (2, "malformed_manifest", "no-time", "created_at is missing.", edit().drop("created_at")),
        (
            2,
            "malformed_manifest",
            "short-sum",
            "Two digits.",
            edit().claim(unchanged={"count": 2, "sum": "ab"}).addition(),
        ),
        (2, "malformed_manifest", "version-as-text", "It is a string.", edit().claim(fingerprint_version="1")),
        (3, "unsupported_schema", "version-2", "A later version.", edit().claim(schema_version=2)),
        (4, "unsupported_fingerprint", "fingerprint-2", "A later formula.", edit().claim(fingerprint_version=2)),
        (5, "missing_payload", "unlisted-payload", "files is empty.", edit().declare(OPERATIONS, None)),
        (6, "path_escape", "parent", "A name leaves the folder.", edit().declare("../x", entry(b""))),
        (7, "missing_file", "no-payload", "operations.jsonl is gone.", edit().put(OPERATIONS, None)),
        (8, "size_mismatch", "size", "The size is wrong.", edit().amend(OPERATIONS, size=1)),
        (9, "digest_mismatch", "digest", "The digest is wrong.", edit().amend(OPERATIONS, sha256=WRONG)),
        (10, "missing_decompressed_digest", "gzip-no-digest", "It is left out.", unpacked(None)),
        (11, "corrupt_compression", "gzip-cut", "The trailer is gone.", gzipped(lambda text: gzip_member(text)[:-8])),
        (12, "decompressed_digest_mismatch", "gzip-digest", "It is of other text.", unpacked(WRONG)),
        (13, "record_count_mismatch", "total", "One operation too many.", delta(EDIT, total_ops=2)),
        (13, "record_count_mismatch", "added", "A change is counted as new.", delta(EDIT, added=1, changed=0)),
        (
            13,
            "record_count_mismatch",
            "removed",
            "A delete is not counted.",
            delta(DELETE, removed_since_base=0).addition(),
        ),
        (14, "malformed_operation", "not-json", "The line is prose.", delta(EDIT, text=b"upsert m1\n")),
        (14, "malformed_operation", "no-record", "An upsert without a record.", delta(without(EDIT, "record"))),
        (14, "malformed_operation", "no-op-id", "op_id is empty.", delta(EDIT | {"op_id": ""})),
        (
            14,
            "malformed_operation",
            "blind-delete",
            "It expects nothing.",
            delta(without(DELETE, "expected_pre_fingerprint")).addition(),
        ),
        (15, "unsupported_operation", "merge", "The op is merge.", delta(operation("merge", FIRST, FIRST))),
        (16, "invalid_record", "tags", "tags is a string.", delta(adding(tags="urgent"))),
        (17, "content_hash_mismatch", "stale-hash", "It is of other text.", delta(adding(content_hash=WRONG))),
        (18, "operation_mismatch", "other-id", "The record would land on m3.", delta(other_id)),
        (18, "operation_mismatch", "other-record", "It changed after its fingerprint.", delta(other_record)),
        (18, "operation_mismatch", "op-id", "Some other id.", delta(EDIT | {"op_id": WRONG})),
        (18, "operation_mismatch", "outside-filter", "It is not in eng.", edit().claim(namespace_filter=["eng"])),
        (19, "duplicate_id", "twice", "m1 is changed twice.", delta(EDIT, EDIT)),
    ]
    for rule, reason, name, description, package in rows:
        yield from invalid(f"DEL-{rule}", reason, (name, description, package))
