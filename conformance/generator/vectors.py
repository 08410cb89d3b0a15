"""Vectors for json.md, identity.md and embedding.md."""

import json
import random
import struct
from collections.abc import Iterator

from .formulas import Json, canonical, content_hash, embed, pretty, set_hash, spaced, vector
from .packages import Files

SPELLINGS = {
    "JSON-1": [
        '{"b":1,"a":{"d":[{"z":0,"y":0}],"c":2}}',
        '{"a":0,"B":0,"_":0,"10":0,"9":0,"":0,"aa":0}',
        r'{"\ud83d\ude00":0,"\uffff":0,"\u00e9":0,"z":0}',
        r'{"#":0,"\"":0,"\n":0,"\\":0,"]":0}',
        "[3,1,2]",
    ],
    "JSON-2": [' { "a" : [ 1 , true , false , null ] ,\t"b" : { } , "c" : [ ] } ', '"a, b: c"'],
    "JSON-3": [
        r'"\" \\ \/ \b \f \n \r \t"',
        r'"\u0000 \u000B \u001F \u0008 \u0041"',
        r'"\u007f \u0080 \u2028 \u2029 \ufeff <>&"',
        r'"\u00E9 e\u0301 \uD83D\uDE00"',
        '"é 日本語 😀"',
    ],
    "JSON-4": ["0", "-0", "9007199254740993", "-9223372036854775809", "123456789012345678901234567890"],
    "JSON-5": (
        "1.0 1.50 1e2 1E0 0.0 -0.0 0e5 0.1 0.0001 0.00001 0.00001234 1.5e-7 -1e-7 1e15 9999999999999998.0 1e16 "
        "123456789012345678.0 1e21 1e23 1e100 0.30000000000000004 0.1000000000000000055 9007199254740993.0 "
        "5e-324 1e-999 2.2250738585072014e-308 1.7976931348623157e308"
    ).split(),
    "JSON-6": ['{"a":1,"b":2,"a":3}', r'{"a":{"x":1},"\u0061":{"y":2}}'],
}
NO_SPELLING = ["NaN", "Infinity", "-Infinity", "1e999", "[-1e999]", r'"\ud83d"', r'"\ude00\ud83d"', r'{"\udc00":0}']
TEXTS = [
    "",
    "a",
    "ab",
    "abc",
    "ABC",
    "abcd",
    "Hello, World",
    "İSTANBUL ΟΔΟΣ 😀",
    "İ",
    "Straße",
    "a b\nc\td",
    "aaaaaaaa",
]


def random_floats() -> Iterator[str]:
    bits = random.Random(1)
    for _ in range(40):
        (number,) = struct.unpack("<d", struct.pack("<Q", bits.getrandbits(64) & ~(1 << 52)))
        yield f"{number:.20e}"


def spellings() -> Iterator[Json]:
    for rule, inputs in [*SPELLINGS.items(), ("JSON-5", list(random_floats()))]:
        for text in inputs:
            value = json.loads(text)
            yield {"rule": rule, "input": text, "canonical": canonical(value), "spaced": spaced(value)}
    yield from ({"rule": "JSON-7", "input": text, "canonical": None, "spaced": None} for text in NO_SPELLING)


def content_hashes() -> Iterator[Json]:
    pairs = [("a", "b"), ("a:b", "c"), ("a", "b:c"), ("", "text"), ("menu", "café"), ("menu", "cafe\u0301")]
    pairs += [(" padded ", " text\r\n"), ("nul", "a\0b"), ("日本", "😀")]
    inline: list[Json] = [{"identifier": identifier, "fact_text": text} for identifier, text in pairs]
    inline.append({"identifier": "topic", "fact_summary": "Summaries are not hashed."})
    located = {"identifier": "doc", "memory_type": "file", "source_uri": "f.txt", "byte_offset": 0, "byte_length": 5}
    hello = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"
    files = [located, {**located, "source_checksum": hello}, {**located, "source_uri": "./f.txt", "byte_offset": 2}]
    for rule, records in (("ID-1", inline), ("ID-4", files)):
        yield from ({"rule": rule, "record": record, "content_hash": content_hash(record)} for record in records)


def set_hashes() -> Iterator[Json]:
    first, second = (content_hash({"identifier": "a", "fact_text": text}) for text in "bc")
    for hashes in ([], [first], [first, second], [second, first], [first, first], [second, "", "ref:17", "7", first]):
        yield {"rule": "ID-9", "hashes": hashes, "set_hash": set_hash(hashes)}


def generate() -> Files:
    embeddings = [{"rule": "EMB-3", "text": text, "embedding": vector(embed(text))["embedding"]} for text in TEXTS]
    yield "vectors/json.json", pretty(list(spellings()))
    yield "vectors/content-hash.json", pretty(list(content_hashes()))
    yield "vectors/set-hash.json", pretty(list(set_hashes()))
    yield "vectors/embedding.json", pretty(embeddings)
