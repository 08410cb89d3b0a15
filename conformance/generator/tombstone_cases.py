"""Cases for tombstones.md."""

from collections.abc import Sequence

from .formulas import Json, canonical, pretty, sha256
from .packages import FIRST, SECOND, Files, Package, fact, interchange, invalid, snapshot, valid

FILE = "tombstones.jsonl"


def tombstone(record: Json) -> Json:
    namespace = record.get("namespace", "")
    identity = f"identity:{sha256(namespace)}:{sha256(record['identifier'])}:{record['content_hash']}:"
    texts = {"id": f"id:{record['id']}", "identity": identity, "namespace": f"namespace:{namespace}"}
    return {key: sha256(text)[:32] for key, text in texts.items()}


def lines(*values: object) -> bytes:
    return "".join(f"{canonical(value)}\n" for value in values).encode()


def hydration(
    name: str, rule: str, description: str, before: Package, package: Package, after: Sequence[Json]
) -> Files:
    about = {"rule": rule, "description": description, "reason": None, "memories": after}
    yield f"hydration/{name}/case.json", pretty(about)
    yield from before.write(f"hydration/{name}/before")
    yield from package.write(f"hydration/{name}/package")


def generate() -> Files:
    gone = fact("m9", "topic", "Gone.")
    one = tombstone(gone)
    for make in (interchange, snapshot):
        yield from valid(
            "TOMB-1",
            ("tombstone", "A memory was forgotten.", make().add(FILE, lines(one))),
            ("tombstone-unknown-key", "It has a further key.", make().add(FILE, lines({**one, "note": 1}))),
        )
        yield from invalid(
            "TOMB-1",
            "malformed_tombstone",
            ("tombstone-short-hash", "A hash is cut.", make().add(FILE, lines(one, {**one, "id": one["id"][:31]}))),
            ("tombstone-without-identity", "A key is missing.", make().add(FILE, lines({"id": one["id"]}))),
            ("tombstone-array", "A line is an array.", make().add(FILE, lines(list(one.values())))),
        )

    def forgetting(*records: Json) -> Package:
        return interchange(records).add(FILE, lines(one))

    later = interchange([SECOND, {**gone, "id": "m8"}, fact("m9", "topic", "An earlier text.")])
    description = "A forgotten memory comes under another id, and with another text."
    yield from hydration("tombstone-keeps-out", "TOMB-2", description, forgetting(FIRST), later, [FIRST, SECOND])
    stored = interchange([gone])
    yield from hydration("tombstone-deletes-nothing", "TOMB-3", "The memory stays.", stored, forgetting(), [gone])
    description = "The package has the memory too."
    yield from hydration("tombstone-and-record", "TOMB-3", description, interchange([]), forgetting(gone), [gone])
