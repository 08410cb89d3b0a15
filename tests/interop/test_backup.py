"""Snapshots and stores in both directions between hotmem and HotMem 0.2.6."""

import gzip
import json
import os
import random
import shutil
import struct
import sys
import unicodedata
from pathlib import Path
from typing import Any

from peers import OURS, SHARED, THEIRS, PeerTest

# The output's name, its flags and its payload.
FORMATS = [
    ("package", "--package", "package/memories.jsonl"),
    ("packed", "--package --gz", "packed/memories.jsonl.gz"),
    ("v2", "", "v2/memories.jsonl"),
    ("loose.jsonl", "", "loose.jsonl"),
    ("loose.jsonl.gz", "", "loose.jsonl.gz"),
]
PROGRAMS = {"ours": OURS, "theirs": THEIRS}


def awkward_records() -> list[dict[str, Any]]:
    rng = random.Random(7)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(20_000)]
    floats += [sign * 2.0**n for n in range(-1074, 1024) for sign in (1, -1)]
    floats += [float(f"{digits}e{n}") for n in range(-30, 30) for digits in ("1", "9.999999999999999", "1.5")]
    floats = [number for number in [*floats, 0.0, -0.0] if abs(number) < float("inf")]
    controls = "".join(map(chr, [*range(0x21), 0x7F, 0x85, 0xA0, 0x2028, 0x2029, 0xFEFF, 0xFFFF])) + '"\\/'
    keys = ["\U0001f600", "\uffff", "\ue000", "\U00010000", "é", "e\u0301", "", "\x00", "a", "B", '"']
    # Every character that this Python knows, so that lowercasing is compared in full.
    known = [chr(n) for n in range(0x110000) if unicodedata.category(chr(n)) not in ("Cn", "Cs", "Co")]
    records: list[dict[str, Any]] = [
        {"metadata": {"floats": floats, "integers": [10**40, -(2**63) - 1, 2**64, 2**53 + 1, 0]}},
        {"fact_text": controls, "identifier": controls, "metadata": {controls: controls}, "tags": [controls]},
        {"metadata": {key: {inner: 1 for inner in reversed(keys)} for key in keys}, "provenance": {"z": 1, "a": None}},
        {"unknown": {"b": [1, {}], "a": 10**30}, "ttl_seconds": 2**63 - 1},
        {"fact_text": "", "fact_summary": "only a summary", "promotion_state": "ARCHIVED", "promotion_candidate": 1},
        *({"fact_text": text} for text in ("x", "xy", "ΟΔΟΣ ΟΔΟΣ. Σ ΑΣ'Α", "İİ", "ẞǅ")),
        *({"importance": number} for number in (1, 0, 1e-7, 5e-324, 1e16, 0.1 + 0.2, -3)),
        *({"fact_text": "".join(known[start : start + 500])} for start in range(0, len(known), 500)),
        *({"id": key + "id"} for key in keys if key != "\x00"),
    ]
    base = {"fact_text": "text", "created_at": "2026-01-01T00:00:00Z"}
    return [{"id": f"{n:04}", "identifier": f"case/{n}", **base, **record} for n, record in enumerate(records)]


class BothDirections(PeerTest):
    def payload(self, name: str) -> list[bytes]:
        data = (self.folder / name).read_bytes()
        return (gzip.decompress(data) if name.endswith(".gz") else data).splitlines(keepends=True)

    def manifest(self, name: str) -> dict[str, Any]:
        manifest = json.loads((self.folder / name / "manifest.json").read_text())
        # Another compressor gives other bytes.
        packed = manifest["files"].get("memories.jsonl.gz", {})
        packed.update(size=None, sha256=None)
        return {**manifest, "created_at": len(manifest["created_at"]), "hotmem_version": None}

    def check_corpus(self) -> None:
        summaries = [self.call(p, f"hydrate --file corpus.jsonl --db {side}.db") for side, p in PROGRAMS.items()]
        self.assertEqual(*summaries)
        everything = "SELECT * FROM memories ORDER BY id"
        self.assert_same(self.query("ours.db", everything), self.query("theirs.db", everything))
        rows = self.rows("ours.db", without=("schema_version",))
        for side in PROGRAMS:
            (self.folder / side).mkdir()

        for name, flags, payload in FORMATS:
            # Each program exports the store that the other built.
            self.call(OURS, f"snapshot --db theirs.db --file ours/{name} {flags}")
            self.call(THEIRS, f"snapshot --db ours.db --file theirs/{name} {flags}")
            self.assert_same(self.payload(f"ours/{payload}"), self.payload(f"theirs/{payload}"))
            if name != payload:
                self.assertEqual(self.manifest(f"ours/{name}"), self.manifest(f"theirs/{name}"))
                verdict = self.call(THEIRS, f"verify ours/{name}")
                self.assertEqual(self.call(OURS, f"verify theirs/{name} --strict"), verdict)
            ours = self.call(OURS, f"hydrate --file theirs/{name} --db ours/{name}.db")
            self.assertEqual(ours, self.call(THEIRS, f"hydrate --file ours/{name} --db theirs/{name}.db"))
            for side in PROGRAMS:
                self.assert_same(self.rows(f"{side}/{name}.db", without=("schema_version",)), rows)

    def check_shape(self, shape: str, count: int) -> None:
        self.call(sys.executable, f"{SHARED}/tools/make-corpus {count} corpus.jsonl --shape {shape} --seed 11")
        self.check_corpus()

    def test_facts(self) -> None:
        self.check_shape("facts", 5000)

    def test_notes(self) -> None:
        self.check_shape("notes", 600)

    def test_world(self) -> None:
        self.check_shape("world", 3000)

    def test_awkward_values(self) -> None:
        (self.folder / "corpus.jsonl").write_text("".join(json.dumps(record) + "\n" for record in awkward_records()))
        self.check_corpus()

    def test_attachments(self) -> None:
        (self.folder / "notes.txt").write_text("hello world")
        self.call(OURS, "add --db brain.db --identifier notes --file-uri notes.txt --byte-offset 6 --summary greeting")
        for side, program in PROGRAMS.items():
            self.call(program, f"snapshot --db brain.db --file {side} --attach")
        ours = self.manifest("ours")
        self.assertRegex(ours.pop("store_id"), "^[0-9a-f]{32}$")
        self.assertEqual(ours, self.manifest("theirs"))
        self.assertIn("valid=True", self.call(THEIRS, "verify ours"))
        self.assertIn("loaded=1,", self.call(THEIRS, "hydrate --file ours --db theirs.db"))
        (self.folder / "notes.txt").unlink()
        self.call(OURS, "hydrate --file theirs --db ours.db")
        self.assertEqual(json.loads(self.call(OURS, "inspect ours.db --json"))["file_references"]["matching"], 1)
        self.assertIn("greeting", self.call(THEIRS, "search greeting --db ours.db"))

    def test_it_reads_a_package_and_a_store_with_tombstones(self) -> None:
        for name in ("kept", "gone"):
            self.call(OURS, f"add --db brain.db --identifier {name} --fact {name}")
        self.call(OURS, "forget --db brain.db --identifier gone")
        for name, flags in (("v2", ""), ("package", "--package"), ("packed", "--gz")):
            self.call(OURS, f"snapshot --db brain.db --file {name} {flags}")
            self.assertTrue((self.folder / name / "tombstones.jsonl").exists())
            self.assertIn("valid=True", self.call(THEIRS, f"verify {name}"))
            self.assertIn("loaded=1,", self.call(THEIRS, f"hydrate --file {name} --db {name}.db"))
        self.assertIn("kept", self.call(THEIRS, "search kept --db brain.db"))

    def test_the_four_columns_that_it_drops_reach_it(self) -> None:
        links = {"parent_memory": "p", "related_memories": ["r"], "updated_at": "2026-01-01", "snapshot_id": "s"}
        (self.folder / "in.jsonl").write_text(json.dumps({"identifier": "a", "fact_text": "b", **links}))
        self.call(OURS, "hydrate --file in.jsonl --db ours.db")
        self.call(OURS, "snapshot --db ours.db --file package --package")
        self.call(THEIRS, "hydrate --file package --db theirs.db")
        self.assert_same(self.rows("ours.db"), self.rows("theirs.db"))

    def test_a_bundle_gives_the_same_rows(self) -> None:
        files = {
            "memory.md": "# Acme\r\nA customer.\n",
            "metadata.json": '{"identifier": "acme", "tags": ["t"], "summary": "s", "provenance": {"p": 1}}',
            "facts.json": '[{"fact": "one"}, {"fact_text": "two", "importance": 0.1, "metadata": {"a": 1}}]',
            "events.jsonl": '{"event": "three"}\n{"text": "four", "namespace": "n"}\n',
            "attachments/a.txt": "bytes",
        }
        (self.folder / "bundle/attachments").mkdir(parents=True)
        for name, text in files.items():
            (self.folder / "bundle" / name).write_bytes(text.encode())
        # We also embed an attachment's name.
        without = ("id", "created_at", "embedding", "embedding_model")
        for side, program in PROGRAMS.items():
            self.call(program, f"hydrate --file bundle --db {side}.db")
        self.assert_same(*(sorted(self.rows(f"{side}.db", without), key=str) for side in PROGRAMS))

    def test_annotations_merge_alike(self) -> None:
        envelopes = [
            {"namespaces": {"org.a": [{"id": "1"}]}, "producers": {"p": 1, "q": 1}, "note": "first"},
            {"namespaces": {"org.a": [{"id": "2"}, {"id": "1", "v": 2}], "org.b": [{"id": "é"}]}, "note": "second"},
            {"namespaces": {"org.a": [{"id": "3"}, {"id": "2"}]}, "producers": {"p": 2}},
        ]
        for envelope in envelopes:
            metadata = {"annotations": {"schema_version": 1, **envelope}}
            record = {"id": "1", "identifier": "a", "fact_text": "b", "created_at": "2026", "metadata": metadata}
            (self.folder / "in.jsonl").write_text(json.dumps(record))
            self.assertEqual(*(self.call(p, f"hydrate --file in.jsonl --db {side}.db") for side, p in PROGRAMS.items()))
            self.assert_same(self.rows("ours.db"), self.rows("theirs.db"))

    def test_both_take_turns_on_one_store(self) -> None:
        for db, first, second in [("ours.db", OURS, THEIRS), ("theirs.db", THEIRS, OURS)]:
            for word, program in zip(["apple", "banana", "cherry", "damson"], [first, second] * 2, strict=True):
                (self.folder / "in.jsonl").write_text(json.dumps({"identifier": word, "fact_text": f"{word} trees"}))
                self.assertIn("loaded=1,", self.call(program, f"hydrate --file in.jsonl --db {db}"))
                for reader in (OURS, THEIRS):
                    hits = json.loads(self.call(reader, f"search {word} --db {db} --json"))
                    self.assertEqual(hits[0]["identifier"], word)
            self.assertIn("created=True", self.call(OURS, f"add --db {db} --identifier apple --namespace x apple"))
            self.assertIn("loaded=5,", self.call(THEIRS, f"hydrate --file {db} --db copy-{db}"))
            self.assertEqual(self.query(db, "PRAGMA integrity_check"), [{"integrity_check": "ok"}])
            self.query(db, "INSERT INTO memories_fts(memories_fts, rank) VALUES ('integrity-check', 1)")
            index = self.query(db, "SELECT name FROM pragma_index_info('idx_memories_content_hash_unique')")
            self.assertEqual([column["name"] for column in index], ["namespace", "content_hash", "identifier"])

    def test_our_schema_has_its_tables_and_columns(self) -> None:
        (self.folder / "in.jsonl").write_text('{"identifier": "a", "fact_text": "b"}')
        columns = """SELECT t.name AS owner, c.* FROM sqlite_master AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table' AND t.name NOT IN ('tombstones', 'store_identity') ORDER BY 1, c.cid"""
        for side, program in PROGRAMS.items():
            self.call(program, f"hydrate --file in.jsonl --db {side}.db")
        for sql in (columns, "PRAGMA user_version", "PRAGMA journal_mode"):
            self.assert_same(self.query("ours.db", sql), self.query("theirs.db", sql))

    def test_stores_of_older_releases(self) -> None:
        self.call(sys.executable, f"{SHARED}/tools/make-corpus 50 corpus.jsonl")
        releases = sorted(Path(os.environ["PEERS"], "older").iterdir())
        versions = set()
        for release in releases:
            old, migrated, restored = (f"{release.name}-{role}.db" for role in ("old", "migrated", "restored"))
            self.call(THEIRS, f"hydrate --file corpus.jsonl --db {old}", PYTHONPATH=str(release))
            versions.add(self.query(old, "PRAGMA user_version")[0]["user_version"])
            shutil.copy(self.folder / old, self.folder / migrated)
            self.call(OURS, f"snapshot --db {old} --file ours --package --overwrite")
            self.call(THEIRS, f"snapshot --db {migrated} --file theirs --package")
            self.assert_same(self.payload("ours/memories.jsonl"), self.payload("theirs/memories.jsonl"))
            self.call(OURS, f"hydrate --file ours --db {restored}")
            self.assert_same(self.rows(restored), self.rows(migrated))
            self.call(OURS, f"add --db {old} --identifier new zebra")
            for reader in (OURS, THEIRS):
                self.assertIn("zebra", self.call(reader, f"search zebra --db {old} --top-k 1"))
        self.assertGreaterEqual(len(versions), 4, versions)


class RealFileSystems(PeerTest):
    def in_mount_namespace(self, script: str) -> str:
        self.call(sys.executable, f"{SHARED}/tools/make-corpus 5000 corpus.jsonl")
        (self.folder / "disk").mkdir()
        result = self.attempt("unshare", "-rm", "bash", "-euc", script, PATH=os.environ["PATH"], H=OURS)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def test_a_full_disk_changes_nothing(self) -> None:
        printed = self.in_mount_namespace("""
            mount -t tmpfs -o size=1500k none disk
            $H hydrate --file corpus.jsonl --db big.db
            $H add --db disk/small.db --identifier a b
            $H snapshot --db disk/small.db --file disk/backup --package
            state() { find disk ! -name '*-shm' ! -name '*-wal' | sort; cat disk/small.db disk/backup/* | cksum; }
            before=$(state)
            for command in "hydrate --file big.db --db disk/new.db" "hydrate --file big.db --db disk/small.db" \\
                    "snapshot --db big.db --file disk/backup --package"; do
                $H $command && exit 9 || [ $? = 1 ]
                [ "$(state)" = "$before" ]
            done
        """)
        self.assertEqual(printed.count("free disk space"), 3, printed)

    def test_a_store_in_a_read_only_folder_is_read(self) -> None:
        printed = self.in_mount_namespace("""
            $H hydrate --file corpus.jsonl --db 'disk/a #1?.db'
            mount --bind -o ro disk disk
            $H snapshot --db 'disk/a #1?.db' --file backup --package
        """)
        self.assertIn("exported=5000,", printed)
