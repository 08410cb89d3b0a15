"""The spellings, hashes and embedding that the specification defines."""

import base64
import hashlib
import json
import math
import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

Json = dict[str, Any]


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def spaced(value: Any) -> str:
    return json.dumps(value, sort_keys=True, allow_nan=False)


def pretty(value: Any) -> bytes:
    return (json.dumps(value, sort_keys=True, indent=2) + "\n").encode()


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def content_hash(record: Json) -> str:
    if record.get("memory_type") != "file":
        return sha256(f"{record['identifier']}:{record.get('fact_text') or ''}")
    offset, checksum = record.get("byte_offset") or 0, record.get("source_checksum") or ""
    return sha256(f"{record['identifier']}:{record['source_uri']}:{offset}:{record['byte_length']}:{checksum}")


def set_hash(hashes: Iterable[str]) -> str:
    return sha256("".join(sorted(hashes)))


def embed(text: str) -> list[float]:
    lowered = text.lower()
    sums = [0] * 64
    for start in range(max(len(lowered) - 2, 1)):
        digest = hashlib.md5(lowered[start : start + 3].encode()).digest()
        sums[digest[15] % 64] += -1 if digest[7] % 2 else 1
    norm = math.sqrt(sum(value * value for value in sums)) or 1.0
    return [value / norm for value in sums]


def vector(values: Sequence[float], model: str = "hotmem-hash-v1") -> Json:
    """The three fields of a record that carry a vector."""
    packed = base64.b64encode(struct.pack(f"<{len(values)}f", *values)).decode()
    return {"embedding": packed, "embedding_dim": len(values), "embedding_model": model}


def deflate(text: bytes) -> bytes:
    # Z_RLE has no match search, which is where builds of zlib differ from each other.
    packer = zlib.compressobj(9, zlib.DEFLATED, -15, 8, zlib.Z_RLE)
    return packer.compress(text) + packer.flush()


def gzip_member(text: bytes, flags: int = 0, fields: bytes = b"", time: int = 0) -> bytes:
    header = struct.pack("<3sBI2s", b"\x1f\x8b\x08", flags, time, b"\x00\xff") + fields
    if flags & 2:
        header += struct.pack("<H", zlib.crc32(header) & 0xFFFF)
    return header + deflate(text) + struct.pack("<II", zlib.crc32(text), len(text))


def sized_member(text: bytes, excess: int = 0) -> bytes:
    """A member with the HM subfield, which also counts `excess` bytes that the caller adds."""
    size = len(gzip_member(text)) + 10 + excess
    return gzip_member(text, 4, struct.pack("<H2sHI", 8, b"HM", 4, size))
