#!/usr/bin/env python3
"""Writes a hotmem-interchange-v1 package from a JSONL file of memories.

Usage: export.py INPUT.jsonl OUTPUT_FOLDER

It needs only Python's standard library. Comments name the rules in spec/ that a line follows.
"""

import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]

INTEGER_FIELDS = {"ttl_seconds", "byte_offset", "byte_length", "embedding_dim", "promotion_candidate", "schema_version"}
FIELDS = INTEGER_FIELDS | {
    *("id", "identifier", "content_hash", "fact_text", "fact_summary", "namespace", "memory_type", "source"),
    *("importance", "created_at", "tags", "metadata", "provenance", "tier", "promotion_state", "source_uri"),
    *("source_format", "source_checksum", "embedding", "embedding_model", "updated_at", "snapshot_id"),
    *("parent_memory", "related_memories"),
}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def canonical(value: Any) -> bytes:
    """JSON-1 to JSON-7. Python's own key order and float spelling are the canonical ones."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def content_hash(record: Record) -> str:
    if record.get("memory_type") != "file":
        parts = [record["identifier"], record.get("fact_text", "")]  # ID-1
    elif record.get("content_hash"):
        return str(record["content_hash"])  # ID-5
    else:
        span = [str(record.get("byte_offset", 0)), str(record["byte_length"])]
        parts = [record["identifier"], record["source_uri"], *span, record.get("source_checksum", "")]  # ID-4
    return sha256(":".join(parts).encode())


def to_record(memory: Record) -> Record:
    """Map your own system's memories to the fields of spec/record.md here."""
    record = {key: value for key, value in memory.items() if value is not None or key not in FIELDS}  # LINE-2
    for key in INTEGER_FIELDS:
        if isinstance(record.get(key), float) and record[key].is_integer():
            record[key] = int(record[key])
    if "importance" in record:
        record["importance"] = float(record["importance"])
    record["schema_version"] = 1  # MAN-4
    record["content_hash"] = content_hash(record)
    return record


def read_lines(path: Path) -> Iterator[tuple[bytes, Record]]:
    """Each record with its canonical line."""
    # Iterating over a file splits where LINE-1 does. str.splitlines() also splits at U+2028.
    with path.open(encoding="utf-8") as file:
        for number, padded in enumerate(file, 1):
            line = padded.removeprefix("\ufeff").strip(" \t\f\n")
            if not line:
                continue
            try:
                record = to_record(json.loads(line))
                if not isinstance(record["id"], str) or not record["id"]:  # REC-2
                    raise ValueError("id must be a string that is not empty")
                if record.get("memory_type") != "file" and not record.keys() & {"fact_text", "fact_summary"}:
                    raise ValueError("the record has no text")
                yield canonical(record) + b"\n", record
            except KeyError as error:
                sys.exit(f"{path}, line {number}: {error} is missing")
            except (ValueError, TypeError, AttributeError) as error:
                sys.exit(f"{path}, line {number}: {error}")


def export(source: Path, output: Path) -> None:
    lines = sorted(read_lines(source), key=lambda pair: pair[1]["id"].encode())  # LINE-3
    if len({record["id"] for _, record in lines}) < len(lines):  # ID-6
        sys.exit(f"{source}: two records have the same id")
    payload = b"".join(line for line, _ in lines)
    hashes = sorted(record["content_hash"].encode() for _, record in lines)
    manifest = {
        "format": "hotmem-interchange-v1",
        "schema_version": 1,
        "record_count": len(lines),
        "logical_id": sha256(b"".join(hashes)),  # ID-9
        "files": {"memories.jsonl": {"size": len(payload), "sha256": sha256(payload)}},
    }
    with tempfile.TemporaryDirectory(dir=output.parent) as staging:  # EXP-8
        package = Path(staging, "package")
        package.mkdir()
        (package / "memories.jsonl").write_bytes(payload)
        (package / "manifest.json").write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
        package.rename(output)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        export(Path(sys.argv[1]), Path(sys.argv[2]))
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(str(error))
