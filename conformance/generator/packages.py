"""Builds sound packages, and gives them one fault at a time."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from .formulas import Json, canonical, content_hash, gzip_member, pretty, set_hash, sha256, spaced

PAYLOAD = "memories.jsonl"
PAYLOAD_GZ = "memories.jsonl.gz"
MANIFEST = "manifest.json"
TIME = "2026-01-01T00:00:00Z"
WRONG = sha256("some other bytes")

# Paths below conformance/, each with its content.
Files = Iterator[tuple[str, bytes]]


def fact(id: str = "m1", identifier: str = "billing/refunds", text: str | None = "Five days.", /, **more: Any) -> Json:
    record = {"id": id, "identifier": identifier, "fact_text": text, "source": "kit", "created_at": TIME}
    return {**without(record, "fact_text" if text is None else ""), "content_hash": content_hash(record), **more}


def file_record(id: str = "m3", identifier: str = "docs/terms", /, **more: Any) -> Json:
    record = {"id": id, "identifier": identifier, "memory_type": "file", "source": "kit", "created_at": TIME}
    located = {**record, "source_uri": "terms.txt", "byte_offset": 4, "byte_length": 9, **more}
    return {"content_hash": content_hash(located), **located}


def without(record: Json, *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}


def annotated(*items: Any, namespace: str = "org.example", **more: Any) -> Json:
    """Metadata with an annotation envelope."""
    return {"annotations": {"schema_version": 1, "namespaces": {namespace: list(items)}, **more}}


def nested(levels: int) -> Any:
    """That many objects inside each other."""
    value: Any = 0
    for _ in range(levels):
        value = {"a": value}
    return value


FIRST = fact()
SECOND = fact("m2", "team/oncall", "Page the platform team first.")
TWO = (FIRST, SECOND)


def lines(records: Sequence[Json], spell: Callable[[Any], str] = canonical) -> bytes:
    return "".join(spell(record) + "\n" for record in records).encode()


def entry(content: bytes) -> Json:
    return {"size": len(content), "sha256": sha256(content)}


@dataclass
class Package:
    format: str
    manifest: Json
    # None removes a file. An entry for manifest.json overrides the manifest.
    files: dict[str, bytes | None] = field(default_factory=dict)
    beside: dict[str, bytes] = field(default_factory=dict)
    setup: list[Json] = field(default_factory=list)
    is_addition: bool = False

    def addition(self) -> Self:
        """Marks a case that tests an addition to HotMem's contract inside a rule that is none."""
        self.is_addition = True
        return self

    def claim(self, **keys: Any) -> Self:
        self.manifest.update(keys)
        return self

    def drop(self, *keys: str) -> Self:
        self.manifest = without(self.manifest, *keys)
        return self

    def put(self, name: str, content: bytes | None) -> Self:
        """Changes a file, and not the manifest."""
        self.files[name] = content
        return self

    def put_beside(self, name: str, content: bytes) -> Self:
        self.beside[name] = content
        return self

    def declare(self, name: str, listing: Any) -> Self:
        """Changes the manifest's entry for a file, or removes it, and not the file."""
        self.manifest["files"] = without(self.manifest["files"], name) | ({} if listing is None else {name: listing})
        if "overall_sha256" in self.manifest:
            listed = sorted(self.manifest["files"].items())
            self.manifest["overall_sha256"] = sha256("".join(e["sha256"] for _, e in listed if "sha256" in e))
        return self

    def amend(self, name: str, **keys: Any) -> Self:
        """Changes keys of a file's entry. None removes a key."""
        listing = {**self.manifest["files"][name], **keys}
        return self.declare(name, {key: value for key, value in listing.items() if value is not None})

    def add(self, name: str, content: bytes) -> Self:
        return self.put(name, content).declare(name, entry(content))

    def add_by_step(self, name: str, content: bytes) -> Self:
        """Adds a file whose name a checkout may not hold."""
        return self.declare(name, entry(content)).append(name, content)

    def respell_manifest(self, change: Callable[[bytes], bytes]) -> Self:
        return self.put(MANIFEST, change(pretty(self.manifest)))

    def step(self, step: str, path: str, **more: Any) -> Self:
        self.setup.append({"step": step, "path": f"package/{path}".rstrip("/"), **more})
        return self

    def append(self, name: str, content: bytes, times: int = 1) -> Self:
        return self.step("append", name, base64=base64.b64encode(content).decode(), times=times)

    def write(self, folder: str) -> Files:
        files = {MANIFEST: pretty(self.manifest), **self.files}
        yield from ((f"{folder}/{name}", content) for name, content in files.items() if content is not None)


def hashes_of(records: Sequence[Json]) -> str:
    return set_hash(value for record in records if isinstance(value := record.get("content_hash"), str))


def interchange(records: Sequence[Json] = TWO, text: bytes | None = None) -> Package:
    """A package that describes `records`, whose payload is `text` or else their canonical lines."""
    manifest = {"format": "hotmem-interchange-v1", "schema_version": 1, "files": {}}
    package = Package("interchange-v1", manifest).claim(record_count=len(records), logical_id=hashes_of(records))
    return package.add(PAYLOAD, lines(records) if text is None else text)


def gzipped(pack: Callable[[bytes], bytes] = gzip_member, records: Sequence[Json] = TWO) -> Package:
    text = lines(records)
    package = interchange(records).put(PAYLOAD, None).declare(PAYLOAD, None)
    return package.add(PAYLOAD_GZ, pack(text)).amend(PAYLOAD_GZ, decompressed_sha256=sha256(text))


def snapshot(records: Sequence[Json] = TWO, text: bytes | None = None) -> Package:
    keys = ("source_uri", "byte_offset", "byte_length", "source_format", "source_checksum")
    references = [
        {"memory_id": record["id"], "attachment": None, **{key: record[key] for key in keys if key in record}}
        for record in records
        if record.get("memory_type") == "file"
    ]
    manifest = {
        "format": "hotmem-snapshot-v2",
        "schema_version": 2,
        "snapshot_id": hashes_of(records),
        "memory_count": len(records),
        "inline_count": len(records) - len(references),
        "file_backed_count": len(references),
        "file_backed_references": references,
        "files": {},
        "overall_sha256": "",
    }
    return Package("snapshot-v2", manifest).add(PAYLOAD, lines(records, spaced) if text is None else text)


def case(expect: str, name: str, rule: str, reason: str | None, description: str, package: Package) -> Files:
    folder = f"cases/{package.format}/{expect}/{name}"
    about: Json = {"rule": rule, "reason": reason, "description": description}
    optional = {"setup": package.setup, "addition": package.is_addition}
    yield f"{folder}/case.json", pretty(about | {key: value for key, value in optional.items() if value})
    yield from package.write(f"{folder}/package")
    yield from ((f"{folder}/{name}", content) for name, content in package.beside.items())


# A case's name, its description and its package.
Row = tuple[str, str, Package]


def valid(rule: str, *rows: Row) -> Files:
    for name, description, package in rows:
        yield from case("valid", name, rule, None, description, package)


def invalid(rule: str, reason: str, *rows: Row) -> Files:
    for name, description, package in rows:
        yield from case("invalid", name, rule, reason, description, package)


def warning(rule: str, reason: str, *rows: Row) -> Files:
    for name, description, package in rows:
        yield from case("warning", name, rule, reason, description, package)
