"""Cases for interchange-v1.md."""

from .formulas import gzip_member, set_hash, sha256, sized_member
from .packages import (
    FIRST,
    PAYLOAD,
    PAYLOAD_GZ,
    TWO,
    WRONG,
    Files,
    Package,
    fact,
    gzipped,
    interchange,
    invalid,
    lines,
    valid,
    without,
)

TEXT = lines(TWO)


def flip(content: bytes, at: int) -> bytes:
    changed = bytearray(content)
    changed[at] ^= 1
    return bytes(changed)


def with_note() -> Package:
    return interchange().add("note.txt", b"first")


def manifest() -> Files:
    as_array = interchange().declare(PAYLOAD, [len(TEXT), sha256(TEXT), None])
    yield from invalid(
        "MAN-2",
        "malformed_manifest",
        ("count-missing", "There is no record_count.", interchange().drop("record_count")),
        ("count-string", "record_count is a string.", interchange().claim(record_count="2")),
        ("count-negative", "record_count is negative.", interchange().claim(record_count=-2)),
        ("count-fraction", "record_count is not whole.", interchange().claim(record_count=2.5)),
        ("version-string", "schema_version is a string.", interchange().claim(schema_version="1")),
        ("files-missing", "There is no files.", interchange().drop("files")),
        ("files-array", "files is an array of names.", interchange().claim(files=[PAYLOAD])),
        ("entry-array", "A file's entry is an array of its values.", as_array),
        ("entry-without-size", "A file's entry has no size.", interchange().amend(PAYLOAD, size=None)),
        ("entry-without-digest", "A file's entry has no sha256.", interchange().amend(PAYLOAD, sha256=None)),
        ("logical-id-number", "logical_id is a number.", interchange().claim(logical_id=0)),
    )
    described = interchange().claim(
        created_at="2026-01-02T10:19:14.177813+00:00",
        embedding={"model": "hotmem-hash-v1", "dim": 64},
        hotmem_version="0.2.6",
        source={"kind": "hotmem-dump"},
    )
    yield from valid("MAN-10", ("manifest-described", "The manifest has every informative key.", described))


def digests() -> Files:
    yield from invalid(
        "PKG-1",
        "size_mismatch",
        ("size-wrong", "The payload's size is off by one.", interchange().amend(PAYLOAD, size=len(TEXT) + 1)),
        ("size-of-text", "A gzip payload has the size of its text.", gzipped().amend(PAYLOAD_GZ, size=len(TEXT))),
        ("side-file-size", "Another listed file has another size.", with_note().amend("note.txt", size=4)),
    )
    yield from invalid(
        "PKG-2",
        "digest_mismatch",
        (
            "byte-changed",
            "One byte of the payload changed.",
            interchange().put(PAYLOAD, TEXT.replace(b"kit", b"kid", 1)),
        ),
        ("digest-uppercase", "The digest is in capitals.", interchange().amend(PAYLOAD, sha256=sha256(TEXT).upper())),
        ("gzip-digest", "Only the digest of the gzip file is wrong.", gzipped().amend(PAYLOAD_GZ, sha256=WRONG)),
        ("side-file-changed", "Another listed file changed.", with_note().put("note.txt", b"other")),
    )
    hashes = sorted(record["content_hash"] for record in TWO)
    teams = interchange([fact("m1", namespace="hr"), fact("m2", namespace="eng")])
    yield from invalid(
        "PKG-3",
        "logical_id_mismatch",
        ("logical-id-wrong", "logical_id is some other digest.", interchange().claim(logical_id=WRONG)),
        ("logical-id-unsorted", "The hashes fall.", interchange().claim(logical_id=sha256("".join(hashes[::-1])))),
        ("logical-id-as-set", "A repeat is dropped.", teams.claim(logical_id=set_hash([FIRST["content_hash"]]))),
    )


def compression() -> Files:
    stuffed = sized_member(TEXT, 4)[:-8] + b"junk" + sized_member(TEXT)[-8:]
    followed = sized_member(TEXT, 12) + b"junk" + sized_member(TEXT)[-8:]
    yield from invalid(
        "PKG-4",
        "missing_decompressed_digest",
        ("gzip-no-text-digest", "The text has no digest.", gzipped().amend(PAYLOAD_GZ, decompressed_sha256=None)),
    )
    yield from invalid(
        "PKG-5",
        "corrupt_compression",
        ("gzip-is-plain", "The gzip payload is plain text.", gzipped(lambda text: text)),
        ("gzip-no-bytes", "The gzip payload has no member.", gzipped(lambda text: b"", [])),
        ("gzip-cut", "The member is cut in half.", gzipped(lambda text: gzip_member(text)[:100])),
        ("gzip-no-trailer", "All text is there, but no trailer.", gzipped(lambda text: gzip_member(text)[:-8])),
        ("gzip-crc", "The CRC is wrong.", gzipped(lambda text: flip(gzip_member(text), -8))),
        ("gzip-length", "The trailer's length is wrong.", gzipped(lambda text: flip(gzip_member(text), -4))),
        ("gzip-trailing-text", "Text follows the last member.", gzipped(lambda text: gzip_member(text) + b"trailing")),
        ("gzip-sized-crc", "The CRC of a sized member is wrong.", gzipped(lambda text: flip(sized_member(text), -8))),
        ("gzip-sized-stuffed", "Bytes lie before a sized member's trailer.", gzipped(lambda _: stuffed)),
        ("gzip-sized-followed", "A stated size takes in bytes after the member.", gzipped(lambda _: followed)),
        ("gzip-sized-cut", "A sized member is cut.", gzipped(lambda text: sized_member(text)[:-3])),
    )
    yield from invalid(
        "PKG-6",
        "decompressed_digest_mismatch",
        ("gzip-text-digest", "The text's digest is wrong.", gzipped().amend(PAYLOAD_GZ, decompressed_sha256=WRONG)),
    )
    fields = b"\x05\x00XY\x01\x00z" + b"memories.jsonl\0" + b"a comment\0"
    yield from valid(
        "PKG-7",
        ("gzip", "The payload is one member.", gzipped()),
        ("gzip-no-records", "The only member is empty.", gzipped(records=[])),
        ("gzip-members", "Members meet inside a line.", gzipped(lambda t: gzip_member(t[:50]) + gzip_member(t[50:]))),
        ("gzip-empty-member", "The first member is empty.", gzipped(lambda t: gzip_member(b"") + gzip_member(t))),
        ("gzip-header-fields", "The header has every field.", gzipped(lambda t: gzip_member(t, 30, fields, 10**9))),
        ("gzip-zero-padding", "Zeros follow the last member.", gzipped(lambda t: gzip_member(t) + bytes(100))),
    )
    yield from valid(
        "PKG-8",
        ("gzip-sized", "Members state their size.", gzipped(lambda t: sized_member(t[:50]) + sized_member(t[50:]))),
        ("gzip-sized-empty", "The only member is sized and empty.", gzipped(sized_member, [])),
        ("gzip-partly-sized", "One of two is sized.", gzipped(lambda t: sized_member(t[:50]) + gzip_member(t[50:]))),
    )
    other = gzipped(records=[FIRST])
    both = interchange().put(PAYLOAD_GZ, other.files[PAYLOAD_GZ])
    both.declare(PAYLOAD_GZ, other.manifest["files"][PAYLOAD_GZ])
    yield from valid(
        "PKG-9",
        ("both-payloads", "Both names are listed, and the manifest describes the plain file.", both),
        ("unlisted-plain-payload", "Only the gzip file is listed.", gzipped().put(PAYLOAD, b"left over\n")),
    )


def generate() -> Files:
    worked = [without(fact(id, "a", text), "source", "created_at") for id, text in (("m1", "b"), ("m2", "c"))]
    yield from valid("VER-1", ("worked-example", "The package in spec/export.md.", interchange(worked)))
    for group in (manifest, digests, compression):
        yield from group()
