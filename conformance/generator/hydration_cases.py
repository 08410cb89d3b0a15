"""Cases for hydration.md: a store's content before, a package, and the memories afterwards."""

from collections.abc import Sequence

from .formulas import Json, embed, pretty, vector
from .packages import FIRST, SECOND, TWO, WRONG, Files, Package, annotated, fact, file_record, interchange, snapshot
from .record_cases import EVERY_FIELD, SPARSE


def hydration(
    name: str, rule: str, description: str, before: Sequence[Json], package: Package, after: Sequence[Json] | str
) -> Files:
    """`after` is the memories in the store, or the reason for a refusal."""
    reason, memories = (after, before) if isinstance(after, str) else (None, after)
    about = {"rule": rule, "description": description, "reason": reason, "memories": memories}
    yield f"hydration/{name}/case.json", pretty(about)
    yield from interchange(before).write(f"hydration/{name}/before")
    yield from package.write(f"hydration/{name}/package")


def alone(name: str, rule: str, description: str, record: Json, changes: Json | None = None) -> Files:
    stored = {key: value for key, value in {**record, **(changes or {})}.items() if value is not None}
    return hydration(name, rule, description, [], interchange([record]), [stored])


def refusals() -> Files:
    third = fact("m3", "topic", "New.")
    late = interchange([SECOND, {**third, "tags": "x"}])
    yield from hydration("late-bad-record", "HYD-1", "The last record is invalid.", [FIRST], late, "invalid_record")
    forged = interchange([SECOND]).claim(logical_id=WRONG)
    yield from hydration("wrong-set-hash", "HYD-1", "The last check fails.", [FIRST], forged, "logical_id_mismatch")
    clash = interchange([FIRST, {**third, "id": "m2"}])
    yield from hydration("id-conflict", "HYD-6", "The id m2 is taken.", [SECOND], clash, "id_conflict")
    hidden = interchange([{**FIRST, "id": "m2"}])
    yield from hydration("id-conflict-known", "HYD-6", "A known memory has another's id.", TWO, hidden, "id_conflict")


def fields() -> Files:
    full = {**EVERY_FIELD, **SPARSE, "metadata": {"big": 10**30, "float": 1.0, "null": None}}
    yield from alone("every-field", "HYD-2", "All 30 fields are stored.", full)
    yield from hydration(
        "snapshot-version", "HYD-2", "Version 2 is stored as 1.", [], snapshot([{**full, "schema_version": 2}]), [full]
    )
    defaults = {"importance": 0.5, "memory_type": "fact", "metadata": {}, "namespace": "", "tags": [], "tier": "hot"}
    yield from alone("defaults", "HYD-2", "Absent fields get their defaults.", FIRST, defaults)
    kept = {"mood": None, "metadata": {"a": 1, "_interchange_unknown": {"mood": "calm"}}}
    yield from alone("unknown-keys", "HYD-3", "An unknown key moves.", fact(mood="calm", metadata={"a": 1}), kept)
    wrapped = {"x": None, "metadata": {"_interchange_unknown": {"value": 5, "x": 1}}}
    taken = fact(x=1, metadata={"_interchange_unknown": 5})
    yield from alone("unknown-keys-place-taken", "HYD-3", "What was there is kept.", taken, wrapped)
    odd = {"metadata_json": None, "metadata": {"_interchange_unknown": {"metadata_json": "{oops"}}}
    yield from alone("reserved-key", "HYD-3", "It spells no field, and moves.", fact(metadata_json="{oops"), odd)
    cells = {"importance": "-9e999", "ttl_seconds": "1.5", "byte_offset": "1e30", "byte_length": "0x10"}
    yield from alone("raw-numbers", "HYD-10", "Numbers that no field can hold survive.", fact(raw_columns=cells))
    raw = fact(metadata={"_unparsed": "{oops"}, raw_columns={"metadata_json": "{oops", "importance": None})
    yield from alone("raw-columns", "HYD-10", "Irregular cells survive another export.", raw)


def duplicates() -> Files:
    yield from hydration("again", "HYD-4", "A second restore adds nothing.", TWO, interchange(), TWO)
    other = interchange([fact("m9", importance=0.9)])
    yield from hydration("other-id", "HYD-4", "The stored row stays.", [FIRST], other, [{**FIRST, "importance": 0.5}])
    twice = interchange([FIRST, fact("m2")])
    yield from hydration("within-package", "HYD-4", "The first of two stays.", [], twice, [FIRST])
    distinct = [fact("m1", "a:b", "c"), fact("m2", "a", "b:c"), fact("m3", "a", "b:c", namespace="hr")]
    yield from hydration("one-hash", "HYD-5", "Three memories.", distinct[:1], interchange(distinct[1:]), distinct)
    unhashed = [fact(id, content_hash="") for id in ("m1", "m2")]
    yield from hydration("empty-hashes", "HYD-5", "No hash, no identity.", [], interchange(unhashed), unhashed)
    tea, nuts = (fact(id, "topic", "", fact_summary=text) for id, text in (("m1", "Tea."), ("m2", "Nuts.")))
    both = [tea, {**nuts, "content_hash": ""}]
    yield from hydration("two-summaries", "HYD-5", "No hash covers a summary.", [tea], interchange([nuts]), both)
    stored = fact(metadata=annotated({"id": "b", "n": 1}, producers={"p": 1, "q": 1}))
    incoming = fact(metadata=annotated({"id": "c"}, {"id": "b", "n": 2}, {"id": "a"}, producers={"q": 2}))
    merged = fact(metadata=annotated({"id": "b", "n": 1}, {"id": "c"}, {"id": "a"}, producers={"p": 1, "q": 2}))
    yield from hydration("merge", "HYD-7", "New items are appended.", [stored], interchange([incoming]), [merged])
    yield from hydration("adopt", "HYD-7", "A row gets its first envelope.", [FIRST], interchange([stored]), [stored])


def vectors() -> Files:
    rebuilt = vector(embed("Five days."))
    yield from alone("foreign-vector", "HYD-8", "It is kept.", fact(**vector([3.0, -4.0], "example-model")))
    yield from alone("vector-of-other-text", "HYD-8", "It is not compared.", fact(**vector(embed("Other."))))
    yield from alone("missing-vector", "HYD-9", "It is built from the text.", FIRST, rebuilt)
    yield from alone("broken-vector", "HYD-9", "It is rebuilt.", fact(**vector([0.5] * 64)), rebuilt)
    summarised = file_record(fact_summary="Five days.")
    yield from alone("file-vector", "HYD-9", "A file record's is built from its summary.", summarised, rebuilt)


def generate() -> Files:
    for group in (refusals, fields, duplicates, vectors):
        yield from group()
