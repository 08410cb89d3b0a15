"""Inputs for exporters (export.md), each with the records that its package holds."""

import json
import re
from collections.abc import Sequence

from .formulas import Json, content_hash, embed, pretty, vector
from .packages import FIRST, SECOND, TWO, Files, annotated, fact, file_record, lines, nested, without
from .record_cases import AWKWARD_TEXT, EVERY_FIELD, INTEGER_FIELDS, JSON_FIELDS, SPARSE, STRING_FIELDS

FIELDS = {*STRING_FIELDS, *INTEGER_FIELDS, *JSON_FIELDS, "importance"}
TEXT_TRAP = f" MiXed İß {AWKWARD_TEXT} 1.0 "
VALUE_TRAP = (
    "[null, true, 1, 1.0, 1E2, -0.0, 1.5e-7, 1e100, 1e-100, 1.7976931348623157e308, 0.30000000000000004, "
    f'123456789012345678901234567890, "", "1", "B", "B", [], [null], {{"z": null, "Z": {{}}}}, {json.dumps(TEXT_TRAP)}]'
)


def jsonl(records: Sequence[Json], ascii: bool = False) -> str:
    """Lines with unsorted keys, and no hashes."""
    return "".join(json.dumps(without(record, "content_hash"), ensure_ascii=ascii) + "\n" for record in records)


def export(name: str, rule: str, description: str, given: str | Sequence[Json], addition: bool = False) -> Files:
    text = given if isinstance(given, str) else jsonl(given)
    stripped = (line.removeprefix("\ufeff").strip(" \t\f") for line in re.split("[\r\n]", text))
    records = [json.loads(line) for line in stripped if line]
    expected = []
    for record in sorted(records, key=lambda record: str(record["id"])):
        fields = {"content_hash": content_hash(record), **record}
        if fields.get("importance") is not None:
            fields["importance"] = float(fields["importance"])
        fields |= {key: int(fields[key]) for key in INTEGER_FIELDS if fields.get(key) is not None}
        expected.append({key: value for key, value in fields.items() if value is not None or key not in FIELDS})
    yield f"exporter/{name}/case.json", pretty({"rule": rule, "description": description, "addition": addition})
    yield f"exporter/{name}/input.jsonl", text.encode()
    yield f"exporter/{name}/expected.jsonl", lines(expected)


def metadata_spelled(text: str) -> str:
    return jsonl([fact(metadata={"values": "@"})]).replace('"@"', text)


def with_ids(*ids: str) -> list[Json]:
    return [fact(id, f"topic/{number}") for number, id in enumerate(ids)]


def reading() -> Files:
    yield from export("two-records", "EXP-1", "The plain case.", TWO)
    yield from export("no-records", "EXP-1", "The input is empty.", "")
    yield from export("crlf", "EXP-1", "Lines end in CRLF.", jsonl(TWO).replace("\n", "\r\n"))
    yield from export(
        "blank-lines", "EXP-1", "Blank lines, and no last LF.", f"\n{jsonl([FIRST])} \n{jsonl([SECOND])}"[:-1]
    )
    yield from export("lone-cr", "EXP-1", "Lines end in CR.", jsonl(TWO).replace("\n", "\r"), True)
    marked = "".join("\ufeff" + jsonl([record]) for record in TWO)
    yield from export("byte-order-marks", "EXP-1", "Each line starts with a byte order mark.", marked, True)
    padded = "".join(f"\f\t {jsonl([record])[:-1]} \t\f\n\f\n" for record in TWO)
    yield from export("padded-lines", "EXP-1", "Spaces, tabs and form feeds surround the lines.", padded)
    separators = fact("m1", "poem", "one\u2028two\u2029three\x85four")
    yield from export("unicode-separators", "EXP-1", "U+2028, U+2029 and U+0085 end no line.", [separators])
    yield from export("long-line", "EXP-1", "A line is longer than 64 KiB.", [fact("m1", "log", "0123456789" * 6600)])


def spelling() -> Files:
    awkward = [fact("m1", "é", AWKWARD_TEXT, metadata={AWKWARD_TEXT: AWKWARD_TEXT})]
    yield from export("raw-text", "EXP-2", "Controls, HTML and astral characters, in UTF-8.", awkward)
    yield from export(
        "escaped-text", "EXP-2", "Controls, HTML and astral characters, as escapes.", jsonl(awkward, ascii=True)
    )
    keys = {"\U0001f600": 1, "\uffff": 2, "a": [{"z": 0, "Z": 0}], "10": 3, "9": 4, "": 5}
    yield from export("key-order", "EXP-2", "Keys sort by code point at every depth.", [fact(metadata=keys)])
    floats = "[1.0, 1.50, 1E2, -0.0, 0.0001, 0.00001, 1.5e-7, 1e15, 1e16, 1e21, 0.30000000000000004, 5e-324]"
    yield from export("floats", "EXP-2", "Floats at the edges of both notations.", metadata_spelled(floats))
    ranked = [fact(f"m{n}", f"topic/{n}", importance=value) for n, value in enumerate((1, 0, 0.00001, 0.1))]
    yield from export("importance", "EXP-2", "importance is a float, also where the input has 1.", ranked)
    repeated = metadata_spelled('{"a": 1, "a": 2}').replace("{", '{"fact_text": "Replaced.", "x": 1, "x": 2, ', 1)
    yield from export("repeated-keys", "EXP-2", "The last value of a key counts.", repeated)
    whole = fact(ttl_seconds=60.0, promotion_candidate=1.0, byte_offset=4.0, byte_length=1e15)
    yield from export("whole-floats", "EXP-2", "Integer fields are spelled as floats.", [whole])
    yield from export("null-fields", "EXP-2", "Fields are null.", [fact(fact_summary=None, ttl_seconds=None)])
    yield from export("id-order", "EXP-2", "Ids sort by bytes.", with_ids("b", "9", "a-b", "10", "B", "a", "a b", 'a"'))
    yield from export(
        "id-order-astral", "EXP-2", "U+FFFF is before U+1F600.", with_ids("\U0001f600", "\uffff", "é", "z")
    )


def values() -> Files:
    yield from export("every-field", "EXP-3", "No field has its default.", [EVERY_FIELD])
    yield from export("sparse-fields", "EXP-3", "The four sparse fields are set.", [fact(**SPARSE)], True)
    integers = "[9007199254740993, -9223372036854775809, 123456789012345678901234567890, -0]"
    yield from export("big-integers", "EXP-3", "A float cannot hold these integers.", metadata_spelled(integers))
    yield from export("big-ttl", "EXP-3", "An integer field is above 2^53.", [fact(ttl_seconds=2**53 + 1)])
    empties: Json = {"null": None, "text": "", "list": [], "object": {}, "no": False, "zero": 0}
    falsy = fact(metadata=empties, importance=0.0, ttl_seconds=0, fact_summary="", tier="", byte_offset=0)
    yield from export("empty-values", "EXP-3", "Empty values are values.", [falsy])
    yield from export("tag-order", "EXP-3", "Arrays keep their order and repeats.", [fact(tags=["b", "a", "b"])])
    yield from export("padded-text", "EXP-3", "Text is not trimmed.", [fact(" m1", " topic ", "  two lines\r\n")])
    forms = [fact("m1", "menu", "café"), fact("m2", "menu", "cafe\u0301")]
    yield from export("normal-forms", "EXP-3", "Text is not normalised.", forms)
    yield from export(
        "look-alikes", "EXP-3", "Strings stay strings.", [fact("007", "1e3", "null", tags=["true", "1.0"])]
    )
    yield from export("time-zone", "EXP-3", "Times are text.", [fact(created_at="2026-03-01T09:30:00.120+05:30")])
    old = fact(created_at="2001-01-01T00:00:00Z", ttl_seconds=1, promotion_state="ARCHIVED")
    yield from export("expired", "EXP-3", "An expired, archived memory is exported.", [old])
    yield from export(
        "other-kind", "EXP-3", "memory_type is neither fact nor file.", [fact(memory_type="episode")], True
    )
    yield from export("summary-only", "EXP-3", "A record has no text.", [fact("m1", "a", None, fact_summary="Short.")])
    yield from export("deep-metadata", "EXP-3", "metadata has 60 levels.", [fact(metadata=nested(60))])
    yield from export("unknown-keys", "EXP-3", "Keys that are no field are kept.", [fact(mood="calm", x={"y": [1]})])
    notes = annotated({"id": "b", "confidence": 0.5}, {"id": "a", "evidence": [{"memory_id": "m1"}]})
    yield from export("annotations", "EXP-3", "An envelope is kept.", [fact(metadata=notes)])
    teams = [fact("m1", namespace="hr"), fact("m2", namespace="eng")]
    yield from export("two-namespaces", "EXP-3", "One text in two namespaces is two memories.", teams, True)
    colons = [fact("m1", "a:b", "c"), fact("m2", "a", "b:c")]
    yield from export("same-hash", "EXP-3", "(a:b, c) and (a, b:c) are two memories.", colons, True)
    files = [file_record("m1"), file_record("m2", source_uri="other.txt", byte_offset=None, source_checksum="ab12")]
    yield from export("file-records", "EXP-3", "File records get the derived hash.", files)
    opaque = json.dumps(file_record(content_hash="ref:17")) + "\n"
    yield from export("file-hash-given", "EXP-3", "A file record keeps its own hash.", opaque)


def traps() -> Files:
    """The same traps in each field of a kind."""
    computed = {"content_hash", "embedding", "embedding_model"}
    for key in (key for key in STRING_FIELDS if key not in computed):
        name, is_addition = key.replace("_", "-"), key in SPARSE or key == "memory_type"
        description = f"{key} has capitals, padding, controls and combining marks."
        yield from export(f"text-in-{name}", "EXP-3", description, [{**FIRST, key: TEXT_TRAP}], is_addition)
    for key, kind in JSON_FIELDS.items():
        text = jsonl([{**FIRST, key: "@" if kind is list else {"Values": "@", "null": None}}]).replace(
            '"@"', VALUE_TRAP
        )
        description = f"{key} has nulls, extreme numbers and awkward text."
        yield from export(f"values-in-{key.replace('_', '-')}", "EXP-3", description, text, key in SPARSE)
    unknown = jsonl([fact(Values="@", nothing=None)]).replace('"@"', VALUE_TRAP)
    yield from export("values-in-unknown-keys", "EXP-3", "An unknown key may hold anything, even null.", unknown)
    taken = [fact(x=1, metadata={"_interchange_unknown": 5})]
    yield from export("unknown-keys-place-taken", "EXP-3", "_interchange_unknown is no object.", taken, True)
    extremes = [
        fact(f"m{n}", f"topic/{n}", **dict.fromkeys(INTEGER_FIELDS[:4], value))
        for n, value in enumerate((2**31, 2**53 + 1, 2**63 - 1, -(2**63)))
    ]
    yield from export("integer-range", "EXP-3", "Integer fields have 64 bits and a sign.", extremes)
    weights = (0.30000000000000004, 0.123456789012345, -2.5, 7.0, 1e100, 1e-100)
    ranked = [fact(f"m{n}", f"topic/{n}", importance=value) for n, value in enumerate(weights)]
    yield from export("importance-range", "EXP-3", "importance has 64 bits, and no range.", ranked)
    yield from export("empty-text", "EXP-3", "A memory's text is empty.", lines([fact("m1", "topic", "")]).decode())
    raw = fact(metadata={"_unparsed": "{oops"}, raw_columns={"metadata_json": "{oops", "ttl_seconds": "soon"})
    yield from export("raw-columns", "EXP-3", "Raw columns are kept.", [raw], True)
    files = [file_record("m2", byte_offset=2**40, byte_length=2**33, source_uri=TEXT_TRAP, source_checksum="AB")]
    yield from export("file-hash-traps", "EXP-3", "A derived hash takes its parts as they are.", files)


def generate() -> Files:
    for group in (reading, spelling, values, traps):
        yield from group()
    vectors = [fact(**vector(embed("Five days."))), {**SECOND, **vector([3.0, -4.0], "example-model")}]
    yield from export("vectors", "EXP-4", "Records bring vectors of two models.", vectors)
    yield from export("vector-text", "EXP-4", "Lowercasing changes the length.", [fact("m1", "a", "İSTANBUL ΟΔΟΣ 😀")])
    many = [fact(f"m{n * 37 % 101}", f"t/{n % 3}", f"Fact {n}.", metadata={"b": n, "a": 0}) for n in range(101)]
    yield from export("many-records", "EXP-5", "Enough records to show an unstable order.", many)
    yield from export("sorted-input", "EXP-6", "The input could pass for a payload.", lines(TWO).decode())
