"""A value of the wrong type for every field of a record, and every key of an envelope or a manifest."""

from typing import Any

from .packages import PAYLOAD, Files, annotated, fact, interchange, invalid, snapshot
from .record_cases import INTEGER_FIELDS, JSON_FIELDS, STRING_FIELDS, item, one, only
from .snapshot_cases import referring


def named(kind: str, key: str, value: Any) -> tuple[str, str]:
    what = {int: "a number", str: "a string", list: "an array", dict: "an object"}[type(value)]
    return f"type-{kind}-{key.replace('_', '-')}", f"The {kind}'s {key} is {what}."


def records() -> Files:
    wrong: dict[str, Any] = {
        **dict.fromkeys(STRING_FIELDS, 7),
        **dict.fromkeys((*INTEGER_FIELDS, "importance"), "1"),
        **{key: {} if kind is list else [] for key, kind in JSON_FIELDS.items()},
    }
    # The hash is right for a reader that takes 7 for "7".
    rows = [(*named("record", key, value), only({**fact("m1", "7", "7"), key: value})) for key, value in wrong.items()]
    raw = (*named("record", "raw_columns", []), one(raw_columns=[]).addition())
    yield from invalid("REC-2", "invalid_record", *rows, raw)


def envelopes() -> Files:
    in_envelope: dict[str, Any] = {"schema_version": "1", "namespaces": []}
    in_item: dict[str, Any] = {"id": 7, "confidence": "1", "evidence": "a note"}
    yield from invalid(
        "ANN-1",
        "invalid_annotations",
        *((*named("envelope", k, v), one(metadata=annotated(**{k: v}))) for k, v in in_envelope.items()),
        *((*named("item", key, value), item(**{key: value})) for key, value in in_item.items()),
        *((*named("evidence", key, 7), item(evidence=[{key: 7}])) for key in ("uri", "memory_id")),
        ("type-items", "A name holds null.", one(metadata=annotated(namespaces={"org.example": None}))),
        ("type-item", "An item is a string.", one(metadata=annotated("a1"))),
    )


def manifests() -> Files:
    of_interchange: dict[str, Any] = {"created_at": 7}
    of_snapshot: dict[str, Any] = {
        **dict.fromkeys(("created_at", "snapshot_id", "overall_sha256"), 7),
        **{"schema_version": "2", "memory_count": "2", "file_backed_count": "0", "snapshot_id_version": "1"},
        **{"files": [], "file_references": 7},
    }
    in_entry: dict[str, Any] = {"size": "7", "sha256": 7, "decompressed_sha256": 7}
    for rule, reason, make, keys in (
        ("MAN-2", "malformed_manifest", interchange, of_interchange),
        ("SNAP-1", "malformed", snapshot, of_snapshot),
    ):
        null = make()
        in_entry["size"] = str(null.manifest["files"][PAYLOAD]["size"])
        yield from invalid(
            rule,
            reason,
            *((*named("manifest", key, value), make().claim(**{key: value})) for key, value in keys.items()),
            *(
                (*named("entry", key, value), make().drop("overall_sha256").amend(PAYLOAD, **{key: value}))
                for key, value in in_entry.items()
            ),
            ("entry-null", "An entry is null.", null.claim(files={**null.manifest["files"], "note.txt": None})),
        )
    in_reference = {"memory_id": 7, "source_uri": 7, "byte_offset": "4", "byte_length": "9", "attachment": 7}
    rows = ((*named("reference", key, value), referring(**{key: value})) for key, value in in_reference.items())
    yield from invalid("SNAP-1", "malformed", *rows)


def generate() -> Files:
    for group in (records, envelopes, manifests):
        yield from group()
