"""Cases for snapshot-v2.md."""

import json
from typing import Any

from .formulas import gzip_member, pretty, sha256, spaced
from .packages import (
    FIRST,
    PAYLOAD,
    PAYLOAD_GZ,
    TWO,
    WRONG,
    Files,
    Package,
    file_record,
    invalid,
    lines,
    snapshot,
    valid,
    warning,
)

TEXT = lines(TWO, spaced)
RANGE = b"net terms"
ATTACHMENT = f"attachments/{sha256(RANGE)}"


def referring(**keys: Any) -> Package:
    """A snapshot with one file record, whose reference in the manifest has these keys."""
    package = snapshot([FIRST, file_record()])
    package.manifest["file_backed_references"][0].update(keys)
    return package


def attached(content: bytes = RANGE, checksum: str = "") -> Package:
    name = sha256(content)
    package = snapshot([FIRST, file_record(source_checksum=checksum)]).add(f"attachments/{name}", content)
    package.manifest["file_backed_references"][0]["attachment"] = name
    return package.claim(attachments=[{"name": name, "sha256": name, "size": len(content), "source_uri": "terms.txt"}])


def under_old_key(package: Package) -> Package:
    return package.claim(file_references=package.manifest["file_backed_references"]).drop("file_backed_references")


def generate() -> Files:
    as_array = referring().claim(file_backed_references=[["m3", "terms.txt", 4, 9, None]])
    yield from invalid(
        "SNAP-1",
        "malformed",
        ("count-missing", "There is no memory_count.", snapshot().drop("memory_count")),
        ("count-string", "inline_count is a string.", snapshot().claim(inline_count="2")),
        ("files-missing", "There is no files.", snapshot().drop("files")),
        ("entry-without-digest", "A file's entry has no sha256.", snapshot().amend(PAYLOAD, sha256=None)),
        ("references-object", "The references are an object.", snapshot().claim(file_backed_references={})),
        ("reference-array", "A reference is an array of its values.", as_array),
        ("reference-without-id", "A reference has no memory_id.", referring(memory_id=None)),
    )
    yield from invalid(
        "SNAP-2",
        "mismatch",
        ("size-wrong", "The payload's size is off by one.", snapshot().amend(PAYLOAD, size=len(TEXT) - 1)),
        ("byte-changed", "One byte of the payload changed.", snapshot().put(PAYLOAD, TEXT.replace(b"kit", b"kid", 1))),
        ("attachment-changed", "An attachment changed.", attached().put(ATTACHMENT, RANGE.upper())),
        ("overall-wrong", "overall_sha256 is wrong.", snapshot().claim(overall_sha256=WRONG)),
    )
    yield from invalid(
        "SNAP-3", "snapshot_id_mismatch", ("id-wrong", "snapshot_id is wrong.", snapshot().claim(snapshot_id=WRONG))
    )
    yield from invalid(
        "SNAP-4",
        "reference_mismatch",
        ("reference-no-record", "A reference names no record.", referring(memory_id="gone")),
        ("reference-inline-record", "A reference names an inline record.", referring(memory_id="m1")),
        ("reference-other-file", "A reference and its record name two files.", referring(source_uri="other.txt")),
        ("reference-other-range", "A reference and its record name two ranges.", referring(byte_length=8)),
        ("reference-old-key", "A wrong reference is under the older key.", under_old_key(referring(byte_offset=5))),
        ("attachment-unlisted", "An attachment is not under files.", attached().declare(ATTACHMENT, None)),
        ("references-lost", "An attachment has lost its reference.", attached().drop("file_backed_references")),
        ("attachment-outside", "An attachment's name leaves its folder.", referring(attachment=f"../{PAYLOAD}")),
    )
    yield from warning(
        "SNAP-5",
        "file_changed",
        ("attachment-short", "An attachment is shorter than its range.", attached(RANGE[:5])),
        ("attachment-checksum", "An attachment does not have its record's checksum.", attached(checksum=WRONG)),
    )
    unused = referring().add(ATTACHMENT, RANGE)
    yield from warning("SNAP-8", "unused_attachment", ("attachment-unused", "No reference names a file.", unused))
    fewest = snapshot().drop("inline_count", "file_backed_count", "file_backed_references", "overall_sha256")
    side_file = pretty({"counts": {"inline": 70, "file": 7, "total": 77}, "host": "example"})
    yield from valid(
        "SNAP-6",
        ("reference", "A file record has a reference and no attachment.", referring()),
        ("reference-old-key", "The references are under file_references.", under_old_key(referring())),
        ("attachment", "A range is attached.", attached(checksum=sha256(RANGE))),
        ("fewest-keys", "The optional keys are left out.", fewest),
        ("overall-empty", "overall_sha256 is empty.", snapshot().claim(overall_sha256="")),
    )
    yield from valid(
        "SNAP-7",
        ("metadata-wrong", "metadata.json has other counts.", snapshot().put("metadata.json", side_file)),
        ("metadata-not-json", "metadata.json is not JSON.", snapshot().put("metadata.json", b"{")),
    )
    by_bytes = snapshot().add("Z", b"1").add("a", b"2").add_by_step("\uff21", b"3").add_by_step("\U0001f600", b"4")
    by_bytes.put("manifest.json", json.dumps(by_bytes.manifest, indent=2).encode())
    yield from valid("SNAP-2", ("overall-order", "Names sort by bytes: not by case, UTF-16 or place.", by_bytes))
    packed = snapshot().put(PAYLOAD, None).declare(PAYLOAD, None).add(PAYLOAD_GZ, gzip_member(TEXT))
    packed.amend(PAYLOAD_GZ, decompressed_sha256=sha256(TEXT))
    yield from invalid("MAN-7", "missing_payload", ("payload-gzip", "A Snapshot v2 is never compressed.", packed))
    yield from invalid(
        "MAN-8",
        "record_count_mismatch",
        ("inline-count", "inline_count is wrong.", referring().claim(inline_count=2)),
        ("file-count", "file_backed_count is wrong.", referring().claim(file_backed_count=0)),
    )
    newer = snapshot().claim(snapshot_id=WRONG, snapshot_id_version=2)
    yield from warning("MAN-9", "incomplete_manifest", ("id-version-2", "snapshot_id cannot be recomputed.", newer))
