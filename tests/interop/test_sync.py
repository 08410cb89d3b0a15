"""Deltas in both directions between hotmem and HotMem 0.2.6."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from peers import OURS, THEIRS, PeerTest
from test_backup import awkward_records

CASES = Path(__file__).parents[2] / "conformance/cases/delta-v1/valid"
PRODUCE = "delta produce --base base --db source.db --out"
APPLY = "delta apply --delta delta --db replica.db"


def fact(number: int, **more: Any) -> dict[str, Any]:
    return {"id": f"m{number}", "identifier": "topic", "fact_text": f"fact {number}", "source": "test", **more}


class Deltas(PeerTest):
    def load(self, program: str, db: str, records: list[dict[str, Any]]) -> None:
        (self.folder / "input.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        self.call(program, f"hydrate --file input.jsonl --db {db}")

    def start(self, source: str, receiver: str) -> None:
        """Each program makes its own store, and the source's also makes the base."""
        self.setUp()
        self.load(source, "source.db", [fact(number) for number in range(8)])
        self.call(source, "snapshot --db source.db --file base --package --gz")
        self.call(receiver, "hydrate --file base --db replica.db")

    def sql(self, db: str, statement: str) -> None:
        with closing(sqlite3.connect(self.folder / db)) as connection, connection:
            connection.execute(statement)

    def reword(self, number: int, text: str) -> None:
        digest = hashlib.sha256(f"topic:{text}".encode()).hexdigest()
        self.sql("source.db", f"UPDATE memories SET fact_text='{text}', content_hash='{digest}' WHERE id='m{number}'")

    def assert_in_step(self) -> None:
        self.assert_same(self.rows("replica.db"), self.rows("source.db"))

    def test_both_write_the_same_operations_and_summaries(self) -> None:
        self.start(THEIRS, THEIRS)
        self.load(THEIRS, "source.db", [*awkward_records(), fact(20, parent_memory="m1", related_memories=["m2"])])
        self.reword(1, "edited")
        self.sql("source.db", """UPDATE memories SET importance = 1, tags = '["é"]' WHERE id = 'm2'""")
        ours, theirs = (self.call(program, f"{PRODUCE} {out}") for program, out in ((OURS, "a"), (THEIRS, "b")))
        self.assertEqual(ours[:-2], theirs[:-2])
        self.assert_same(*((self.folder / out / "operations.jsonl").read_bytes().split(b"\n") for out in "ab"))
        ours, theirs = (json.loads((self.folder / out / "manifest.json").read_text()) for out in "ab")
        for key in theirs.keys() - {"created_at", "hotmem_version", "base"}:
            self.assertEqual(ours[key], theirs[key], key)
        self.assertLessEqual({k: v for k, v in theirs["base"].items() if v}.items(), ours["base"].items())

        self.call(THEIRS, "hydrate --file base --db other.db")
        ours = self.call(OURS, "delta apply --delta b --db replica.db")
        self.assertEqual(ours, self.call(THEIRS, "delta apply --delta a --db other.db"))
        self.assert_in_step()
        self.assert_same(self.rows("other.db"), self.rows("source.db"))
        for query in (
            "SELECT base_logical_id, delta_digest, applied_ops, resulting_state_fingerprint FROM sync_checkpoints",
            "SELECT memory_id, namespace, event_type, payload_json FROM events WHERE namespace = 'sync'",
        ):
            self.assert_same(self.query("replica.db", query), self.query("other.db", query))

    def test_each_applies_the_others_delta_to_either_store_and_either_can_replay_it(self) -> None:
        for producer, applier, restorer, flag in (
            (OURS, THEIRS, OURS, "--gz"),
            (OURS, THEIRS, THEIRS, ""),
            (THEIRS, OURS, OURS, ""),
            (THEIRS, OURS, THEIRS, "--gz"),
        ):
            self.start(producer, restorer)
            self.reword(1, "edited")
            self.load(producer, "source.db", [fact(9)])
            self.call(producer, f"{PRODUCE} delta {flag}")
            self.assertIn("applied=2, skipped=0, conflicts=0", self.call(applier, APPLY))
            self.assert_in_step()
            self.assertIn("applied=0, skipped=2, conflicts=0", self.call(producer, APPLY))
            self.assertIn("edited", self.call(THEIRS, "search edited --db replica.db --top-k 1"))

    def test_it_refuses_a_whole_delta_with_a_delete_or_an_extra_column(self) -> None:
        extras = ("parent_memory = 'm1'", "related_memories = '[\"m1\"]'", "updated_at = 'x'", "snapshot_id = 's'")
        changes = [f"UPDATE memories SET {extra}" for extra in extras]
        for change in ("DELETE FROM memories", *changes, f"{changes[0]}, importance = 0.9"):
            self.start(OURS, OURS)
            self.reword(1, "edited")
            self.sql("source.db", f"{change} WHERE id = 'm5'")
            self.call(OURS, f"{PRODUCE} delta")
            before = self.rows("replica.db")
            refusal = self.attempt(THEIRS, *APPLY.split())
            self.assertEqual(refusal.returncode, 1, change)
            self.assertIn("unsupported_operation", refusal.stderr)
            self.assertEqual(self.rows("replica.db"), before)
            self.call(OURS, APPLY)
            self.assert_in_step()

    def test_its_deltas_chain_here(self) -> None:
        self.start(THEIRS, THEIRS)
        for number, text in enumerate(("first", "second", "fact 1")):
            self.reword(1, text)
            self.call(THEIRS, f"{PRODUCE} d{number}")
            self.assertIn("applied=1,", self.call(OURS, f"delta apply --delta d{number} --db replica.db"))
            self.assert_in_step()
        older = self.attempt(OURS, "delta", "apply", "--delta", "d0", "--db", "replica.db", "--json")
        self.assertEqual(json.loads(older.stdout)["error"]["reason"], "stale_delta")

    def test_a_delete_that_it_does_not_send_is_reported(self) -> None:
        self.start(THEIRS, THEIRS)
        self.sql("source.db", "DELETE FROM memories WHERE id = 'm5'")
        self.call(THEIRS, f"{PRODUCE} delta")
        self.assertIn("in_step=False", self.call(OURS, APPLY))
        self.call(OURS, f"{PRODUCE} delta --no-deletes")
        self.assertIn("applied=0,", self.call(THEIRS, APPLY))

    def test_its_restore_from_v2_is_no_change(self) -> None:
        self.start(THEIRS, THEIRS)
        self.call(THEIRS, "snapshot --db source.db --file v2")
        self.call(THEIRS, "hydrate --file v2 --db restored.db")
        self.call(THEIRS, "snapshot --db restored.db --file base --package")
        self.assertIn("total_ops=0,", self.call(OURS, "delta produce --base base --db restored.db --out delta"))
        self.assertIn("total_ops=8,", self.call(THEIRS, "delta produce --base base --db restored.db --out delta"))
        self.assertIn("applied=0, skipped=8,", self.call(OURS, APPLY))

    def test_what_its_restore_blurs_is_no_conflict(self) -> None:
        foreign = {"embedding": "AACAPw==", "embedding_dim": 1, "embedding_model": "other"}
        odd = [fact(0, memory_type="episode"), fact(1, **foreign), fact(2, content_hash=""), fact(3), fact(4)]
        self.load(OURS, "source.db", odd)
        self.sql("source.db", "UPDATE memories SET provenance_json = '{}' WHERE id = 'm3'")
        self.call(OURS, "snapshot --db source.db --file base --package")
        self.call(THEIRS, "hydrate --file base --db replica.db")
        self.sql("source.db", "UPDATE memories SET importance = 0.9 WHERE id != 'm4'")
        self.call(OURS, f"{PRODUCE} delta")
        self.call(OURS, APPLY)
        self.assert_in_step()

    def test_it_applies_the_valid_cases_that_are_no_addition(self) -> None:
        names = [
            case.name for case in CASES.iterdir() if "addition" not in json.loads((case / "case.json").read_text())
        ]
        self.assertGreater(len(names), 5)
        for name in names:
            first = {"id": "m1", "identifier": "billing/refunds", "fact_text": "Five days.", "source": "kit"}
            self.load(OURS, f"{name}.db", [first | {"created_at": "2026-01-01T00:00:00Z"}])
            self.call(THEIRS, f"delta apply --delta {CASES / name / 'package'} --db {name}.db")
