"""Cases for record.md, identity.md and embedding.md."""

import math
from typing import Any

from .formulas import Json, canonical, content_hash, embed, sha256, spaced, vector
from .packages import (
    FIRST,
    SECOND,
    TWO,
    WRONG,
    Files,
    Package,
    annotated,
    fact,
    file_record,
    interchange,
    invalid,
    lines,
    nested,
    snapshot,
    valid,
    warning,
    without,
)

STRING_FIELDS = (
    *("id", "identifier", "content_hash", "fact_text", "fact_summary", "namespace", "memory_type", "source"),
    *("created_at", "tier", "promotion_state", "source_uri", "source_format", "source_checksum", "embedding"),
    *("embedding_model", "updated_at", "snapshot_id", "parent_memory"),
)
INTEGER_FIELDS = ("ttl_seconds", "promotion_candidate", "byte_offset", "byte_length", "embedding_dim", "schema_version")
JSON_FIELDS = {"metadata": dict, "provenance": dict, "tags": list, "related_memories": list}
EVERY_FIELD = fact(
    fact_summary="Refund time",
    importance=0.75,
    memory_type="fact",
    metadata={"owner": "finance"},
    namespace="support",
    promotion_candidate=1,
    promotion_state="READY",
    provenance={"origin": {"system": "wiki"}},
    schema_version=1,
    source_checksum="",
    source_format="md",
    source_uri="wiki/refunds.md",
    byte_offset=0,
    byte_length=10,
    tags=["money", "policy"],
    tier="warm",
    ttl_seconds=86400,
    **vector(embed("Five days.")),
)
SPARSE = {"parent_memory": "m0", "related_memories": ["m2"], "snapshot_id": "s1", "updated_at": "2026-02-01T00:00:00Z"}
AWKWARD_TEXT = 'nul \0 tab \t line \n quote " slash / \\ del \x7f <&> é e\u0301 \uffff \U0001f600'


def one(**fields: Any) -> Package:
    return interchange([fact(**fields)])


def only(record: Json) -> Package:
    return interchange([record])


def edited(old: bytes, new: bytes, **fields: Any) -> Package:
    """Two records, with bytes of the first replaced."""
    records = [fact(**fields), SECOND]
    assert old in lines(records[:1])
    return interchange(records, lines(records).replace(old, new, 1))


def second_line(line: bytes) -> Package:
    return interchange(TWO, lines([FIRST]) + line + b"\n")


def item(**keys: Any) -> Package:
    return one(metadata=annotated({"id": "a1", **keys}))


def envelope_of(size: int) -> Json:
    overhead = len(canonical(annotated({"id": "a1", "note": ""})["annotations"]))
    # An é counts as its six-byte escape, which keeps the file small.
    wide, narrow = divmod(size - overhead, 6)
    return annotated({"id": "a1", "note": "é" * wide + "x" * narrow})


def syntax() -> Files:
    yield from invalid(
        "REC-1",
        "malformed_record",
        ("line-not-json", "A line is plain text.", second_line(b"remember to call back")),
        ("line-is-array", "A line holds an array of records.", second_line(canonical([SECOND]).encode())),
        ("line-is-null", "A line holds null.", second_line(b"null")),
        ("line-cut", "The last line ends inside its object.", second_line(canonical(SECOND).encode()[:-20])),
        ("line-two-objects", "Text follows the object on its line.", second_line(canonical(SECOND).encode() + b"{}")),
        ("line-latin-1", "A line is in Latin-1.", edited(b'"kit"', b'"caf\xe9"')),
        ("line-encoded-surrogate", "A surrogate is encoded as if it were UTF-8.", edited(b"kit", b"\xed\xa0\x80")),
        ("line-trailing-comma", "A comma ends an object.", edited(b'"kit"}', b'"kit",}')),
        ("line-raw-tab", "A string holds an unescaped tab.", edited(b"kit", b"k\tit")),
        ("line-nan", "importance is a bare NaN.", edited(b"0.25", b"NaN", importance=0.25)),
        ("line-infinity", "metadata holds a bare Infinity.", edited(b"0.25", b"Infinity", metadata={"n": 0.25})),
        ("line-not-json", "A line is plain text.", snapshot(TWO, lines([FIRST], spaced) + b"not a record\n")),
    )


def fields() -> Files:
    textless = fact("m1", "topic", None)
    yield from invalid(
        "REC-2",
        "invalid_record",
        ("id-missing", "A record has no id.", only(without(FIRST, "id"))),
        ("id-empty", "An id is empty.", one(id="")),
        ("id-number", "An id is a number.", one(id=7)),
        ("identifier-missing", "A record has no identifier.", only(without(fact("m1", ""), "identifier"))),
        ("hash-missing", "A record has no content_hash.", only(without(FIRST, "content_hash"))),
        ("text-missing", "An inline record has neither fact_text nor fact_summary.", only(textless)),
        ("text-number", "fact_text is a number.", only({**fact("m1", "topic", "42"), "fact_text": 42})),
        ("importance-string", "importance is a number in quotes.", one(importance="0.8")),
        ("importance-boolean", "importance is true.", one(importance=True)),
        ("ttl-fraction", "ttl_seconds is not whole.", one(ttl_seconds=1.5)),
        ("ttl-too-large", "ttl_seconds is 2^63.", one(ttl_seconds=2**63)),
        ("candidate-boolean", "promotion_candidate is true, not 1.", one(promotion_candidate=True)),
        ("created-at-number", "created_at is a Unix time.", one(created_at=1767225600)),
        ("metadata-string", "metadata is an object inside a string.", one(metadata='{"a": 1}')),
        ("metadata-array", "metadata is an array.", one(metadata=[1])),
        ("provenance-string", "provenance is a string.", one(provenance="wiki")),
        ("tags-string", "tags is a string.", one(tags="money")),
        ("embedding-array", "embedding is an array of numbers.", one(embedding=[1.0, 0.0])),
        ("file-without-uri", "A file record has no source_uri.", only(without(file_record(), "source_uri"))),
        ("file-without-length", "A file record has no byte_length.", only(without(file_record(), "byte_length"))),
        ("lone-surrogate", "A string holds half of a surrogate pair.", edited(b"kit", b"\\ud83d")),
        ("nested-surrogate", "A key is half of a surrogate pair.", edited(b"key", b"\\udc00", metadata={"key": 1})),
        ("float-overflow", "metadata holds 1e999.", edited(b"0.25", b"1e999", metadata={"n": 0.25})),
        (
            "raw-column-smuggles",
            "A raw column holds valid metadata, which would replace the field's.",
            one(raw_columns={"metadata_json": '{"a": 1}'}).addition(),
        ),
        ("raw-column-unknown", "A raw column names no column.", one(raw_columns={"colour": None}).addition()),
        (
            "raw-column-disagrees",
            "A raw column denies its field.",
            one(tier="warm", raw_columns={"tier": None}).addition(),
        ),
        ("tags-string", "tags is a string.", snapshot([fact(tags="money")])),
        ("id-null", "A required field is null.", snapshot([fact(id=None)])),
    )
    numbers = {"big": 10**30, "floats": [1.0, -0.0, 1e-05, 1e16, 5e-324, 1.7976931348623157e308]}
    nulls = dict.fromkeys(("byte_length", "embedding", "fact_summary", "provenance", "ttl_seconds"))
    yield from valid(
        "REC-3",
        ("every-field", "A record has the 26 fields that HotMem 0.2.6 writes.", only(EVERY_FIELD)),
        ("every-field", "A record has all 26 fields.", snapshot([{**EVERY_FIELD, "schema_version": 2}])),
        ("fewest-fields", "A record has only what is required.", only(without(FIRST, "source", "created_at"))),
        ("summary-only", "A record has a summary and no text.", only({**textless, "fact_summary": "Short."})),
        ("empty-text", "fact_text is the empty string.", only(fact("m1", "topic", ""))),
        ("empty-identifier", "identifier is the empty string.", only(fact("m1", ""))),
        ("awkward-text", "Text holds controls, quotes and astral characters.", only(fact("m1", "é", AWKWARD_TEXT))),
        ("awkward-text", "Such text is escaped to ASCII.", snapshot([fact("m1", "é", AWKWARD_TEXT)])),
        ("extreme-numbers", "metadata has a 31-digit integer and extreme floats.", one(metadata=numbers)),
        ("largest-integer", "ttl_seconds is 2^63 - 1.", one(ttl_seconds=2**63 - 1)),
        ("importance-out-of-range", "importance has no range.", one(importance=-2.5)),
        ("other-vocabulary", "Kinds, tiers and states are open sets.", one(memory_type="episode", tier="glacier")),
        ("mixed-tags", "The items of an array may have any type.", one(tags=["a", 1, None, {"b": []}])),
        ("null-fields", "Absent fields are written as null.", snapshot([fact(**nulls)])),
    )
    yield from valid("REC-4", ("unknown-keys", "A record has keys that are no field.", one(mood="calm", x={"y": [1]})))
    yield from valid(
        "REC-5",
        ("sparse-fields", "A record has the four sparse fields.", one(**SPARSE)),
        ("sparse-fields", "A record has the four sparse fields.", snapshot([fact(**SPARSE)])),
    )
    broken = {"metadata": {"_unparsed": "{oops"}, "raw_columns": {"metadata_json": "{oops"}}
    yield from valid(
        "REC-6",
        ("raw-column-null", "The store had no importance.", one(importance=0.5, raw_columns={"importance": None})),
        ("raw-column-text", "The store's metadata was not JSON.", one(**broken)),
    )


def raw_numbers() -> Files:
    def raw(column: str, text: str) -> Package:
        return one(raw_columns={column: text}).addition()

    smuggled = {
        "integer": ("ttl_seconds", "1"),
        "padded": ("promotion_candidate", " +1\n"),
        "before-nul": ("ttl_seconds", "1\0x"),
        "whole-float": ("byte_offset", "1.e2"),
        "importance": ("importance", "0.9"),
    }
    yield from invalid(
        "REC-2",
        "invalid_record",
        *(
            (f"raw-number-{name}", f"SQLite would turn a raw column into a valid {column}.", raw(column, text))
            for name, (column, text) in smuggled.items()
        ),
        ("raw-number-respelled", "A raw 1.5 is spelled 1.50.", raw("ttl_seconds", "1.50")),
        ("raw-number-overflow", "A raw infinity is spelled 1e999.", raw("importance", "1e999")),
    )
    yield from valid(
        "REC-6",
        ("raw-number-fraction", "The store's TTL was 1.5.", raw("ttl_seconds", "1.5")),
        ("raw-number-huge", "The store's TTL was 1e30.", raw("ttl_seconds", "1e30")),
        ("raw-number-infinite", "The store's importance was infinite.", raw("importance", "9e999")),
        ("raw-number-word", "The store's importance was the text inf.", raw("importance", "inf")),
    )


def other_keys() -> Files:
    reserved: dict[str, Json] = {
        "metadata": {"metadata_json": "{oops"},
        "envelope": {"metadata_json": '{"annotations": 3}'},
        "provenance": {"provenance_json": [1]},
        "embedding": {"embedding_b64": 5},
    }
    yield from valid(
        "REC-4",
        *(
            (f"reserved-key-{name}", "A reserved key spells no field, and so is unknown.", one(**keys).addition())
            for name, keys in reserved.items()
        ),
    )
    outer = edited(b'"x":1', b'"x":1e999,"x":1', x=1).addition()
    inner = edited(b'"x":1', b'"x":1e999,"x":1', metadata={"x": 1})
    yield from warning("LINE-2", "not_canonical", ("key-repeated-overflow", "A record replaces a 1e999.", outer))
    yield from invalid("REC-2", "invalid_record", ("key-repeated-inside", "metadata replaces a 1e999.", inner))


def annotations() -> Files:
    def many(count: int) -> Package:
        return one(metadata=annotated(*({"id": str(number)} for number in range(count))))

    yield from invalid(
        "ANN-1",
        "invalid_annotations",
        ("envelope-string", "The envelope is a string.", one(metadata={"annotations": "checked"})),
        ("envelope-null", "The envelope is null.", one(metadata={"annotations": None})),
        ("envelope-version", "The envelope has version 2.", one(metadata=annotated(schema_version=2))),
        ("envelope-producers", "producers is an array.", one(metadata=annotated(producers=["a"]))),
        ("envelope-too-deep", "A value lies 9 levels into the envelope.", item(note=nested(5))),
        ("envelope-too-large", "The envelope has 131,073 bytes.", one(metadata=envelope_of(131_073))),
        ("envelope-too-many", "The envelope has 1,001 items.", many(1001)),
        ("namespace-one-label", "A namespace has no dot.", one(metadata=annotated(namespace="example"))),
        ("namespace-capitals", "A namespace has capitals.", one(metadata=annotated(namespace="org.Example"))),
        ("item-blank-id", "An item's id is blank.", item(id=" ")),
        ("item-repeated-id", "Two items share an id.", one(metadata=annotated({"id": "a"}, {"id": "a", "n": 2}))),
        ("item-confidence", "A confidence is above 1.", item(confidence=1.5)),
        ("item-confidence-negative", "A confidence is below 0.", item(confidence=-0.5)),
        ("item-wide-blank-id", "An item's id is U+0085, U+00A0 and U+3000.", item(id="\x85\xa0\u3000")),
        ("item-evidence", "A piece of evidence names nothing.", item(evidence=[{"page": 3}])),
    )
    evidence = ["a note", {"uri": "https://example.com/a"}, {"memory_id": "m1"}]
    yield from valid(
        "ANN-2",
        ("envelope", "An item has each kind of evidence.", item(confidence=1, evidence=evidence, label="checked")),
        ("item-invisible-id", "U+FEFF is no white space.", item(id="\ufeff")),
        ("item-control-id", "U+001C is no white space.", item(id="\x1c").addition()),
        ("envelope-deepest", "A value lies 8 levels into the envelope.", item(note=nested(4))),
        ("envelope-largest", "The envelope has 131,072 bytes.", one(metadata=envelope_of(131_072))),
        ("envelope-fullest", "The envelope has 1,000 items.", many(1000)),
    )
    yield from valid(
        "ANN-3", ("evidence-elsewhere", "Evidence names an absent memory.", item(evidence=[{"memory_id": "gone"}]))
    )


def identity() -> Files:
    decomposed = fact("m1", "menu", "cafe\u0301", content_hash=sha256("menu:café"))
    secret = fact("m1", "db", "password=[REDACTED:api_key]", content_hash=WRONG)
    cut = fact("m1", "log", "It began…[truncated]", content_hash=WRONG, source="handoff")
    yield from invalid(
        "ID-1",
        "content_hash_mismatch",
        ("text-changed", "The text changed after it was hashed.", one(fact_text="Nine days.")),
        ("text-changed", "The text changed after it was hashed.", snapshot([fact(fact_text="Nine days.")])),
        ("identifier-changed", "The identifier changed after it was hashed.", one(identifier="billing/other")),
        ("hash-of-text-alone", "The hash leaves out the identifier.", one(content_hash=sha256("Five days."))),
        ("hash-uppercase", "The hash is in capitals.", one(content_hash=content_hash(FIRST).upper())),
        ("hash-normalised", "The text was normalised to NFC for hashing.", only(decomposed)),
        ("redacted-outside-handoff", "A redacted text does not come from a handoff.", only(secret)),
        ("handoff-unmarked", "A handoff's text shows no redaction or cut.", one(source="handoff", content_hash=WRONG)),
    )
    unhashed = [{**record, "content_hash": ""} for record in TWO]
    yield from warning("ID-2", "empty_content_hash", ("hash-empty", "Two hashes are empty.", interchange(unhashed)))
    yield from warning(
        "ID-3",
        "redacted_content_hash",
        ("hash-before-redaction", "A handoff memory was hashed, then redacted.", only({**secret, "source": "handoff"})),
        ("hash-before-cut", "A handoff memory was hashed, then cut.", only(cut)),
    )
    yield from valid(
        "ID-5",
        ("file-record", "A file record has the derived hash.", only(file_record())),
        ("file-hash-opaque", "A file record has some other hash.", only(file_record(content_hash="ref:17"))),
    )
    clash = {**SECOND, "id": "m1"}
    yield from invalid(
        "ID-6",
        "duplicate_id",
        ("id-repeated", "Two memories have one id.", interchange([FIRST, clash])),
        ("id-repeated", "Two memories have one id.", snapshot([FIRST, clash])),
        ("id-repeated-across-namespaces", "Ids are global.", interchange([FIRST, {**FIRST, "namespace": "eng"}])),
    )
    yield from warning(
        "ID-7", "duplicate_identity", ("memory-repeated", "One memory has two ids.", interchange([FIRST, fact("m2")]))
    )
    teams = [fact("m1", namespace="hr"), fact("m2", namespace="eng")]
    colons = [fact("m1", "a:b", "c"), fact("m2", "a", "b:c")]
    yield from valid(
        "ID-8",
        ("same-text-two-namespaces", "Two namespaces hold the same text.", interchange(teams)),
        ("same-hash-two-identifiers", "(a:b, c) and (a, b:c) have one hash.", interchange(colons)),
    )


def embeddings() -> Files:
    sound = vector(embed("Five days."))
    foreign = vector([3.0, -4.0, 0.5], "example-model")
    yield from valid(
        "EMB-1",
        ("vector-absent", "A record names a model and has no vector.", one(**without(sound, "embedding"))),
        ("vector-foreign", "A vector of another model is not of unit length.", one(**foreign)),
        ("vector-unlabelled", "A vector has no model and no size.", one(embedding=sound["embedding"])),
        ("vector-zero", "The votes of a text can cancel out.", one(**vector([0.0] * 64))),
        ("vector-mixed", "Two models share a package.", interchange([fact(**sound), {**SECOND, **foreign}])),
    )
    yield from warning(
        "EMB-2",
        "broken_embedding",
        ("vector-not-base64", "A vector is not base64.", one(embedding="not base64!")),
        ("vector-unpadded", "A vector lacks its padding.", one(embedding=sound["embedding"].rstrip("="))),
        ("vector-wrong-dim", "embedding_dim is not the vector's size.", one(**{**foreign, "embedding_dim": 4})),
        ("vector-infinite", "A vector holds an infinity.", one(**vector([math.inf, 1.0], "example-model"))),
        ("vector-not-unit", "A hash vector is not of unit length.", one(**vector([0.5] * 64))),
        ("vector-short", "A hash vector has 2 values.", one(**vector([1.0, 0.0]))),
    )


def generate() -> Files:
    for group in (syntax, fields, raw_numbers, other_keys, annotations, identity, embeddings):
        yield from group()
