"""Cases for manifest.md, payload.md and verification.md, which hold for both formats."""

import hashlib
import json
from collections.abc import Callable, Sequence

from .formulas import Json, canonical, gzip_member, pretty, spaced
from .packages import (
    FIRST,
    MANIFEST,
    PAYLOAD,
    PAYLOAD_GZ,
    SECOND,
    TWO,
    Files,
    Package,
    entry,
    fact,
    file_record,
    gzipped,
    interchange,
    invalid,
    lines,
    nested,
    snapshot,
    valid,
    warning,
)
from .record_cases import edited, one, only

MIB = 1 << 20
NOTE = b"Kept beside the memories.\n"
BOM = b"\xef\xbb\xbf"


def names(make: Callable[[], Package]) -> Files:
    def listing(name: str) -> Package:
        return make().declare(name, entry(NOTE))

    payload = make().files[PAYLOAD] or b""
    linked = make().put(PAYLOAD, None).step("link", PAYLOAD, target="../outside").put_beside("outside", payload)
    inner = listing("link.txt").put("note.txt", NOTE).step("link", "link.txt", target="note.txt")
    manifest = make().put(MANIFEST, None).put("real.json", pretty(make().manifest))
    through = listing("up/outside").step("link", "up", target="..").put_beside("outside", NOTE)
    yield from invalid(
        "MAN-5",
        "path_escape",
        ("name-parent", "A listed name leaves the folder.", listing("../outside").put_beside("outside", NOTE)),
        ("name-detour", "A name has a .. part, but stays inside.", listing("sub/../sub/a").put("sub/a", NOTE)),
        ("name-absolute", "A listed name is absolute.", listing("/no/such/folder/note.txt")),
        ("name-backslash", "A listed name has a backslash.", listing("sub\\note.txt")),
        ("name-drive", "A listed name starts with a drive.", listing("C:note.txt")),
        ("name-empty", "A listed name is empty.", listing("")),
        ("name-nul", "A listed name has a NUL.", listing("note.txt\0").put("note.txt", NOTE)),
        ("link-manifest", "manifest.json is a link.", manifest.step("link", MANIFEST, target="real.json")),
        ("link-payload", "The payload is a link to a file with the right bytes.", linked),
        ("link-inside", "A listed file is a link that stays inside.", inner),
        ("link-folder", "A listed name passes through a link.", through.addition()),
    )
    yield from invalid(
        "MAN-6",
        "missing_file",
        ("payload-absent", "The listed payload is not there.", make().put(PAYLOAD, None)),
        ("side-file-absent", "Another listed file is not there.", listing("note.txt")),
        ("side-file-is-pipe", "A listed name is a pipe.", make().declare("pipe", entry(b"")).step("pipe", "pipe")),
        ("side-file-is-folder", "A listed name is a folder.", listing("note.txt").step("folder", "note.txt")),
    )
    yield from invalid(
        "MAN-7", "missing_payload", ("payload-unlisted", "The payload is not listed.", make().declare(PAYLOAD, None))
    )


def manifests(make: Callable[..., Package], count: str, id: str, version: int) -> Files:
    nothing = make().put(MANIFEST, None).put(PAYLOAD, None).step("folder", "")
    yield from invalid(
        "MAN-1",
        "missing_manifest",
        ("manifest-absent", "There is a payload and no manifest.", make().put(MANIFEST, None)),
        ("folder-empty", "The folder is empty.", nothing),
    )
    yield from invalid(
        "MAN-2",
        "malformed_manifest",
        ("manifest-cut", "The manifest ends early.", make().respell_manifest(lambda text: text[:-20])),
        ("manifest-array", "The manifest is in an array.", make().respell_manifest(lambda text: b"[" + text + b"]")),
    )
    yield from invalid(
        "MAN-3",
        "unsupported_format",
        ("format-unknown", "The format is not known.", make().claim(format="hotmem-interchange-v9")),
        ("format-missing", "The manifest names no format.", make().drop("format")),
    )
    yield from invalid(
        "MAN-4",
        "unsupported_schema",
        ("version-newer", "The manifest's version is newer.", make().claim(schema_version=version + 1)),
        ("version-zero", "The manifest's version is 0.", make().claim(schema_version=0)),
        ("record-version-zero", "A record's version is 0.", make([fact(schema_version=0)])),
        ("record-version-newer", "A record's version is newer.", make([fact(schema_version=version + 1)])),
    )
    yield from invalid(
        "MAN-8",
        "record_count_mismatch",
        ("count-too-high", "The manifest counts one record too many.", make().claim(**{count: 3})),
        ("count-too-low", "The manifest counts one record too few.", make().claim(**{count: 1})),
    )
    yield from warning(
        "MAN-9",
        "incomplete_manifest",
        ("version-missing", "The manifest has no schema_version.", make().drop("schema_version")),
        ("set-hash-missing", f"The manifest has no {id}.", make().drop(id)),
    )
    yield from valid(
        "MAN-10",
        ("manifest-unknown-keys", "Unknown keys are at two levels.", make().claim(x=[1]).amend(PAYLOAD, mode="0644")),
        ("manifest-compact", "The manifest is on one line.", make().put(MANIFEST, canonical(make().manifest).encode())),
        ("unlisted-files", "Files are not listed.", make().put("notes/a.txt", NOTE).step("folder", "empty")),
        ("unlisted-readme", "A README.md is not listed.", make().put("README.md", NOTE)),
        ("side-file", "Another file is listed, and matches.", make().add("notes/a.txt", NOTE)),
    )
    filtered = make([fact(namespace="hr")]).claim(namespace_filter=["hr"])
    yield from valid("MAN-11", ("namespace-filter", "The package holds one namespace of its store.", filtered))
    yield from valid(
        "VER-1", ("two-records", "The plain case.", make()), ("no-records", "The payload is empty.", make([]))
    )


def odd_manifests() -> Files:
    def spelled(old: bytes, new: bytes) -> Package:
        return interchange().claim(note="x").respell_manifest(lambda text: text.replace(old, new))

    yield from invalid(
        "MAN-2",
        "malformed_manifest",
        ("manifest-empty", "The manifest has no bytes.", interchange().put(MANIFEST, b"")),
        ("manifest-latin-1", "The manifest is in Latin-1.", spelled(b'"x"', b'"\xe9"')),
    )
    yield from invalid(
        "MAN-3", "unsupported_format", ("manifest-no-keys", "The manifest is {}.", interchange().put(MANIFEST, b"{}"))
    )
    yield from warning(
        "MAN-9",
        "incomplete_manifest",
        ("version-null", "schema_version is null.", interchange().claim(schema_version=None)),
    )
    yield from valid(
        "MAN-10",
        ("manifest-crlf", "The manifest has CRLF line ends.", spelled(b"\n", b"\r\n")),
        ("manifest-whole-floats", "A count is spelled 2.0.", interchange().claim(record_count=2.0, schema_version=1.0)),
    )
    yield from valid(
        "VER-2",
        ("leftovers", "A verifier might tidy these.", interchange().put("manifest.json.tmp", b"{").put("a.lock", b"")),
    )
    yield from valid(
        "VER-3",
        ("reference-nowhere", "A record names a missing file.", only(file_record(source_uri="../no/such/file"))),
        ("reference-nowhere", "A record names a missing file.", snapshot([file_record(source_uri="../no/such/file")])),
    )


def payloads() -> Files:
    def text(change: Callable[[bytes], bytes]) -> Package:
        return interchange(TWO, change(lines(TWO)))

    def with_ids(*ids: str) -> Sequence[Json]:
        return [fact(id, f"topic/{number}") for number, id in enumerate(ids)]

    separators = fact("m1", "poem", "one\u2028two\u2029three\x85four")
    yield from valid("LINE-1", ("unicode-separators", "U+2028, U+2029 and U+0085 end no line.", only(separators)))
    unsorted_keys = json.dumps(FIRST, separators=(",", ":")).encode() + b"\n"
    yield from warning(
        "LINE-2",
        "not_canonical",
        ("crlf", "Lines end in CRLF.", text(lambda text: text.replace(b"\n", b"\r\n"))),
        ("lone-cr", "Lines end in CR.", text(lambda text: text.replace(b"\n", b"\r")).addition()),
        ("no-final-lf", "The last line has no end.", text(lambda text: text[:-1])),
        ("blank-lines", "Blank lines are no records.", text(lambda text: text.replace(b"\n", b"\n\n \t\n"))),
        ("byte-order-mark", "The payload starts with a byte order mark.", text(lambda text: BOM + text).addition()),
        ("spaces", "Spaces follow the separators.", interchange(TWO, lines(TWO, spaced))),
        ("compact", "A Snapshot v2 is spelled without spaces.", snapshot(TWO, lines(TWO))),
        ("keys-unsorted", "The keys are not sorted.", interchange([FIRST], unsorted_keys)),
        ("key-repeated", "The last of a repeated key counts.", edited(b'"fact_text"', b'"fact_text":"x","fact_text"')),
        ("needless-escape", "A slash is escaped.", edited(b"/", b"\\/")),
        ("float-exponent", "An exponent has one digit.", edited(b"1e-07", b"1e-7", metadata={"n": 1e-07})),
        ("importance-integer", "importance is spelled 1.", one(importance=1)),
        ("integer-as-float", "ttl_seconds is spelled 60.0.", one(ttl_seconds=60.0)),
        ("null-written", "A null field is written.", one(fact_summary=None)),
    )
    yield from warning(
        "LINE-3",
        "not_sorted",
        ("order-reversed", "The ids fall.", interchange([SECOND, FIRST])),
        ("order-reversed", "The ids fall.", snapshot([SECOND, FIRST])),
        ("order-numeric", "The ids are sorted as numbers.", interchange(with_ids("9", "10"))),
        ("order-utf-16", "The ids are sorted by UTF-16 units.", interchange(with_ids("\U0001f600", "\uffff"))),
    )
    in_order = interchange(with_ids("10", "9", "Z", "a", "\uffff", "\U0001f600"))
    yield from valid("LINE-3", ("order-by-bytes", "The ids are sorted by their UTF-8 bytes.", in_order))


def swollen(records: Sequence[Json], pieces: Sequence[tuple[bytes, int]]) -> Package:
    """A gzip payload too large to commit: each piece of text is a member, which the runner repeats."""
    package, text, packed = gzipped(records=records).put(PAYLOAD_GZ, b""), hashlib.sha256(), b""
    for piece, times in pieces:
        member = gzip_member(piece)
        package.append(PAYLOAD_GZ, member, times)
        packed += member * times
        for _ in range(times):
            text.update(piece)
    return package.declare(PAYLOAD_GZ, {**entry(packed), "decompressed_sha256": text.hexdigest()})


def long_line(size: int) -> Package:
    head, tail = lines([fact(fact_summary="@")]).split(b"@")
    whole, rest = divmod(size + 1 - len(head) - len(tail), MIB)
    return swollen([FIRST], [(head, 1), (b"a" * MIB, whole), (b"a" * rest + tail, 1)])


def crowded(package: Package, key: str, count: int) -> Package:
    """The manifest ends with that many entries under `key`, which the runner writes."""
    brackets, each = (b"{}", b'"a":0') if key == "files" else (b"[]", b"0")
    head = canonical(package.drop(key).manifest)[:-1] + f',"{key}":'
    package.put(MANIFEST, head.encode() + brackets[:1]).append(MANIFEST, each + b",", count - 1)
    return package.append(MANIFEST, each + brackets[1:] + b"}")


def limits() -> Files:
    bomb = swollen(TWO, [(lines(TWO), 1), (b" " * (MIB - 1) + b"\n", 330)])
    deep = interchange().claim(x=nested(256))
    yield from invalid(
        "LIM-1",
        "limit_exceeded",
        ("nesting-257", "metadata has 257 levels.", one(metadata=nested(257))),
        ("nesting-255-unknown", "An unknown key has 255 levels.", one(x=nested(255))),
        ("files-too-many", "files has 200,001 entries.", crowded(interchange(), "files", 200_001)),
        ("references-too-many", "There are 400,001 references.", crowded(snapshot(), "file_references", 400_001)),
        ("line-too-long", "A line has 64 MiB and one byte.", long_line(64 * MIB + 1)),
        ("manifest-too-large", "The manifest is over 64 MiB.", interchange().append(MANIFEST, b" " * 64, MIB)),
        ("manifest-too-deep", "The manifest has 257 levels.", deep.put(MANIFEST, canonical(deep.manifest).encode())),
        ("gzip-bomb", "350 kB of gzip hold 330 MiB of blank lines.", bomb),
    )
    yield from valid(
        "LIM-2",
        ("nesting-256", "metadata has 256 levels.", one(metadata=nested(256))),
        ("unknown-nesting-254", "An unknown key has 254 levels.", one(x=nested(254))),
        ("line-longest", "A line has 64 MiB.", long_line(64 * MIB)),
    )


def generate() -> Files:
    yield from manifests(interchange, "record_count", "logical_id", 1)
    yield from manifests(snapshot, "memory_count", "snapshot_id", 2)
    for group in (names(interchange), names(snapshot), odd_manifests(), payloads(), limits()):
        yield from group
