"""Imports what other systems really wrote, and has real peers read our exports."""

import json
import os
import pickle
import random
import shutil
import sqlite3
import subprocess
import uuid
from collections import OrderedDict
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

from peers import OURS, SHARED, PeerTest

GENERATED = SHARED / "data/generated"
PUBLIC = SHARED / "data/public"
REFERENCE_WITH_YAML = os.environ["REFERENCE_WITH_YAML"]
MCP_SERVER = os.environ["MCP_MEMORY_SERVER"]


def load(path: Path) -> Any:
    return json.loads(path.read_text())


class BridgeTest(PeerTest):
    def bring(self, system: str, source: Path | str, db: str = "t.db") -> list[dict[str, Any]]:
        """Imports into a new store, twice, and gives the rows."""
        (self.folder / db).unlink(missing_ok=True)
        command = f"--json import --from {system} --db {source} --target {db}"
        first, again = (json.loads(self.call(OURS, command)) for _ in range(2))
        rows = self.query(db, "SELECT * FROM memories")
        self.assertEqual((first["imported"], again["imported"], again["gone"]), (len(rows), 0, 0))
        for row in rows:
            row["metadata"] = json.loads(row["metadata_json"])
            row["origin"] = json.loads(row["provenance_json"])["origin"]
        return rows

    def texts(self, db: str) -> list[str]:
        return sorted(row["fact_text"] for row in self.query(db, "SELECT fact_text FROM memories"))


class Samples(BridgeTest):
    def check(self, system: str, source: Path, expected: list[tuple[str, str]]) -> list[dict[str, Any]]:
        """The source gives these namespaces and texts, which also survive a package and every export."""
        rows = self.bring(system, source)
        self.assertEqual(sorted((row["namespace"], row["fact_text"]) for row in rows), sorted(expected), source)
        self.call(OURS, "snapshot --db t.db --file package --package --overwrite")
        self.call(OURS, "verify package --strict")
        current = "SELECT fact_text FROM memories WHERE (unixepoch(created_at) + ttl_seconds <= unixepoch()) IS NOT 1"
        for target in ("markdown", "okf", "mem0", "mcp-memory"):
            self.call(OURS, f"export --to {target} --db t.db --out {target} --overwrite")
            back = sorted(row["fact_text"] for row in self.bring(target, target, "back.db"))
            if target != "mcp-memory":
                self.assertEqual(back, self.texts("t.db"), (source, target))
            else:
                self.assertEqual(back, sorted(row["fact_text"] for row in self.query("t.db", current)), source)
        return rows

    def test_mem0(self) -> None:
        stores = sorted((GENERATED / "mem0").iterdir())
        self.assertTrue(stores)
        for store in stores:
            truth = max(store.glob("truth*.json"), key=lambda path: len(path.name))
            items = {item["id"]: item for item in load(truth)["results"]}
            for source in (store, truth):
                rows = self.check("mem0", source, [(i.get("user_id") or "", i["memory"]) for i in items.values()])
                for row in rows:
                    self.assertEqual(row["metadata"], items[row["origin"]["id"]].get("metadata") or {})

    def test_mem0_listings(self) -> None:
        for name in ("mem0_export.json", "mem0_sample_export.json"):
            items = load(PUBLIC / "mem0-json" / name)["results"]
            self.check("mem0", PUBLIC / "mem0-json" / name, [(i.get("user_id") or "", i["memory"]) for i in items])

    def test_claude_code(self) -> None:
        folder = PUBLIC / "claude-code-memory"
        notes = [path.read_text() for path in folder.glob("*.md") if path.name != "MEMORY.md"]
        bodies = [note.split("\n---\n", 1)[1] for note in notes]
        # This index has prose of its own after its links.
        self.check("markdown", folder, [("", text.strip()) for text in [*bodies, (folder / "MEMORY.md").read_text()]])

    def test_mcp_memory(self) -> None:
        truth = load(GENERATED / "mcp-memory/generated-truth.json")
        texts = [text for e in truth["entities"] for text in e["observations"] or [f"{e['name']} ({e['entityType']})"]]
        texts += [f"{r['from']} {r['relationType']} {r['to']}" for r in truth["relations"]]
        self.check("mcp-memory", GENERATED / "mcp-memory/generated-memory.jsonl", [("", text) for text in texts])

    def test_cogx(self) -> None:
        folder = GENERATED / "cogx/generated-0.2"
        memories = [json.loads(line) for line in (folder / "memories.jsonl").read_bytes().splitlines()]
        others = ["# Runbook\nRestart the kiln.", "Terse and kind.", "user: Hi\nassistant: Hello", "Zoë: A potter"]
        others += ["Porto", "Zoë lives_in Porto", "Zoë lives in Lisbon", "A potter moved north."]
        expected = [(m["scope"].get("user_id", ""), m["content"]) for m in memories] + [("", text) for text in others]
        for source in (folder, GENERATED / "cogx/generated-0.2.cogx.tar.gz"):
            rows = self.check("cogx", source, expected)
            self.assertEqual([row["fact_text"] for row in rows if row["ttl_seconds"]], ["Zoë lives in Lisbon"])

    def test_letta(self) -> None:
        files = sorted((PUBLIC / "letta-af").rglob("*.af"))
        self.assertTrue(files)
        for path in files:
            top = load(path)
            top = json.loads(top) if isinstance(top, str) else top
            name = top.get("agents", [top])[0]["name"]
            blocks = top.get("blocks", top.get("core_memory"))
            self.check("letta", path, [(name, block["value"]) for block in blocks if block["value"]])

    def test_langgraph(self) -> None:
        rows = self.bring("langgraph", GENERATED / "langgraph/generated-store.sqlite")
        truth = load(GENERATED / "langgraph/generated-truth.json")
        self.assertCountEqual(
            [(row["namespace"], row["origin"]["id"], row["metadata"], row["created_at"]) for row in rows],
            [(".".join(item["namespace"]), item["key"], item["value"], item["created_at"] + "Z") for item in truth],
        )
        texts = ["Is allergic to peanuts"] * 2 + ["毎朝コーヒーを飲む", '{"theme":"light"}', "short-lived"]
        self.assertEqual(self.texts("t.db"), sorted(texts))

    def test_pam_and_mif(self) -> None:
        top = load(PUBLIC / "pam/example-memory-store.json")
        expected = [(top["owner"]["id"], memory["content"]) for memory in top["memories"]]
        self.check("pam", PUBLIC / "pam/example-memory-store.json", expected)
        for name in ("example-conversation.json", "example-embeddings.json"):
            refused = self.attempt(OURS, "import", "--from", "pam", "--db", PUBLIC / "pam" / name, "--out", "o.jsonl")
            self.assertIn("name its memory store", refused.stderr)
        for name in ("full.mif.json", "minimal.mif.json"):
            top = load(PUBLIC / "mif-json" / name)
            owner = top.get("export_meta", {}).get("user_id", "")
            self.check("mif", PUBLIC / "mif-json" / name, [(owner, memory["content"]) for memory in top["memories"]])


class Point:
    def __init__(self, payload: dict[str, Any]) -> None:
        self.id, self.vector, self.payload = uuid.UUID(int=2**128 - 1), {"": [0.5] * 2000}, payload


class Pickles(BridgeTest):
    def test_what_python_pickles(self) -> None:
        shared = ["twice"]
        pacific = timezone(timedelta(hours=-7, minutes=-30))
        pairs = {
            "integers": 2 * ([0, 255, 256, -1, 2**31, -(2**63), 7**900, -(7**900)],),
            "floats": 2 * ([0.1, -2.0, 1e300],),
            "shared": 2 * ([shared, shared, {"k": None, "t": True}],),
            "many": 2 * ([str(n) for n in range(1500)] * 2,),
            "text": 2 * ("é😀" * 40000,),
            "tuples": ([(), (1,), (1, 2, 3, 4)], [[], [1], [1, 2, 3, 4]]),
            "sets": ([{1}, frozenset([2])], [[1], [2]]),
            "keys": (OrderedDict({1: 2}), {"1": 2}),
            "day": (date(2024, 2, 29), "2024-02-29"),
            "utc": (datetime(2024, 1, 2, 3, 4, 5, 6, UTC), "2024-01-02T03:04:05.000006+00:00"),
            "zoned": (datetime(2024, 1, 2, 3, tzinfo=pacific), "2024-01-02T03:00:00-07:30"),
            "decimal": (Decimal("1.10"), "1.10"),
        }
        for protocol in (3, 4, 5):
            point = Point({"data": "text"} | {key: given for key, (given, _) in pairs.items()})
            with closing(sqlite3.connect(self.folder / f"{protocol}.sqlite")) as connection, connection:
                connection.execute("CREATE TABLE points (id, point)")
                connection.execute("INSERT INTO points VALUES ('', ?)", [pickle.dumps(point, protocol)])
            [row] = self.bring("mem0", f"{protocol}.sqlite")
            self.assertEqual(row["origin"]["id"], str(point.id))
            self.assertEqual(row["metadata"], {key: wanted for key, (_, wanted) in pairs.items()})


SCALARS = (
    "word|two words|'quoted'|\"é\\n\"|''|yes|No|off|~|null|0|7|-12|010|0x1F|0b11|1_000|1:30|1.5|.5|-.5|1e3|1.0e+3|09|"
    "123456789012345678901234567890|2024-01-15|2024-01-15T10:00:00Z|2024-01-15 10:00:00.25 +2|2024-1-5t1:02:03|"
    "human:someone|http://example.com/a|!!str 5|1.2.3|0.0"
).split("|")
LINKS = (
    "[a](b.md)|[a](/x/y.md#part)|[a](../up.md)|[a](../../../out.md)|![a](p.png)|[a](https://example.com/a.md)|[a](#x)|"
    '[a](t.md "title")|[a](dir/)|[a](a b.md)|[a [b] c](n.md)|[[w]]|[](e.md)|[a](mailto:x)|[a](./q.txt)|'
    "[![i](p.png)](z.md)|"
    "[|]|(|)|!| |\n|\n\n|\r\n|\u2028|---\n|# Heading\n|words é"
).split("|")


def random_page(rng: random.Random) -> str:
    def value(depth: int = 0) -> str:
        if depth > 1 or rng.random() < 0.6:
            return rng.choice(SCALARS)
        if rng.random() < 0.5:
            return "[" + ", ".join(value(depth + 1) for _ in range(rng.randrange(3))) + "]"
        return "{" + ", ".join(f"{key}: {value(depth + 1)}" for key in rng.sample(["by", "at", "x"], 2)) + "}"

    free = ["status", "resource", "stale_after", "generated", "verified", "sources", "usage_window", "timestamp", "own"]
    lines = [f"type: {rng.choice(SCALARS)}", *(f"{key}: {value()}" for key in rng.sample(free, rng.randrange(6)))]
    prose = ["Some text", "|\n  block\n  text", ">-\n  folded\n  text", "null"]
    lines += [f"{key}: {rng.choice(prose)}" for key in rng.sample(["title", "description"], rng.randrange(3))]
    lines += rng.sample(
        [f"tags: [{rng.choice(SCALARS)}, b]", "base: &b {x: 1}\nmore: {<<: *b, y: 2}"], rng.randrange(3)
    )
    rng.shuffle(lines)
    return "\n".join(["---", *lines, "---", "".join(rng.choices(LINKS, k=12)) + "end" + rng.choice(LINKS)])


class Okf(BridgeTest):
    def compare(self, bundle: Path | str) -> list[dict[str, Any]]:
        """Both importers give the same rows. Ours also say where they came from."""
        self.call(REFERENCE_WITH_YAML, f"import --from okf --db {bundle} --target theirs.db")
        self.bring("okf", bundle)
        ours, theirs = (self.rows(db, without=("created_at",)) for db in ("t.db", "theirs.db"))
        for row in ours:
            rest = {k: v for k, v in json.loads(row["provenance_json"]).items() if k not in ("origin", "import")}
            row["provenance_json"] = json.dumps(rest, sort_keys=True) if rest else None
        self.assertEqual(*(sorted(row["identifier"] for row in rows) for rows in (ours, theirs)))
        self.assert_same(ours, theirs)
        report = json.loads(self.call(OURS, f"--json import --from okf --db {bundle} --target theirs.db"))
        self.assertEqual((report["imported"], report["skipped_dupes"]), (0, len(theirs)))
        return ours

    def test_the_public_bundle(self) -> None:
        self.assertEqual(len(self.compare(PUBLIC / "okf/acme_retail")), 9)

    def test_random_bundles(self) -> None:
        rng = random.Random(4)
        pages = {f"{rng.choice(['', 'a/', 'a/b c/', '.d/'])}p{n}.md": random_page(rng) for n in range(1500)}
        pages |= {"index.md": "---\nokf_version: 0.2\n---\n", "a/log.md": "---\ntype: T\n---\nx", "bare.md": "text"}
        for name, text in pages.items():
            (self.folder / "kb" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "kb" / name).write_bytes(text.encode())
        self.assertGreater(len(self.compare("kb")), 1000)

    def test_the_reference_reads_our_export(self) -> None:
        self.bring("mem0", GENERATED / "mem0/2.2.1", "mixed.db")
        self.call(OURS, f"import --from okf --db {PUBLIC}/okf/acme_retail --target mixed.db")
        self.call(OURS, "export --to okf --db mixed.db --out bundle")
        self.call(REFERENCE_WITH_YAML, "import --from okf --db bundle --target theirs.db")
        self.assertEqual(len(self.texts("theirs.db")), len(self.texts("mixed.db")))
        plain = {text for text in self.texts("mixed.db") if text.split("\n") == text.splitlines()}
        self.assertLessEqual(plain, set(self.texts("theirs.db")))


class Peers(BridgeTest):
    def test_the_reference_sees_our_expiry(self) -> None:
        self.bring("mem0", GENERATED / "mem0/2.2.1")
        hits = json.loads(self.call(REFERENCE_WITH_YAML, "search anything --db t.db --top-k 100 --json"))
        truth = load(GENERATED / "mem0/2.2.1/truth.json")["results"]
        self.assertCountEqual([hit["content"] for hit in hits], [item["memory"] for item in truth])

    def read_graph(self, file: str) -> dict[str, Any]:
        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        messages = [
            {"id": 1, "method": "initialize", "params": client},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "read_graph", "arguments": {}}},
        ]
        result = subprocess.run(
            [shutil.which("node") or "node", MCP_SERVER],
            input="".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages).encode(),
            env={"HOME": str(self.folder), "MEMORY_FILE_PATH": str(self.folder / file)},
            capture_output=True,
            timeout=60,
            check=True,
        )
        [reply] = [reply for reply in map(json.loads, result.stdout.splitlines()) if reply.get("id") == 2]
        return json.loads(reply["result"]["content"][0]["text"])

    def test_the_mcp_memory_server_reads_our_export(self) -> None:
        def facts(graph: dict[str, Any]) -> list[Any]:
            observations = [
                (e["name"], e["entityType"], o) for e in graph["entities"] for o in e["observations"] or [""]
            ]
            return sorted(observations) + sorted(sorted(relation.items()) for relation in graph["relations"])

        self.bring("mcp-memory", GENERATED / "mcp-memory/generated-memory.jsonl")
        self.call(OURS, "export --to mcp-memory --db t.db --out graph.jsonl")
        self.assertEqual(
            facts(self.read_graph("graph.jsonl")), facts(load(GENERATED / "mcp-memory/generated-truth.json"))
        )

        self.bring("mem0", GENERATED / "mem0/1.0.11")
        self.call(OURS, "export --to mcp-memory --db t.db --out mem0.jsonl")
        self.assertEqual(sorted(text for *_, text in facts(self.read_graph("mem0.jsonl"))), self.texts("t.db"))
