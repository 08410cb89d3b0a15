"""All that release 0.3.0 stored opens whole, and can still be written."""

import json
import tarfile
from typing import Any

from peers import JSON_COLUMNS, OURS, SHARED, THEIRS, PeerTest

STORES = ("brain", "attached", "replica")
DECISION = "dec-20270104-5b1dffab4938"


class Release030(PeerTest):
    def setUp(self) -> None:
        super().setUp()
        with tarfile.open(SHARED / "data/released/0.3.0.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(self.folder)
        self.folder /= "demo"
        self.home = str(self.folder / "home")

    def report(self, arguments: str) -> Any:
        return json.loads(self.call(OURS, f"--json {arguments}", HOME=self.home))

    def records(self, name: str) -> list[dict[str, Any]]:
        """The lines of a JSONL export, with JSON columns by value."""
        records = [json.loads(line) for line in (self.folder / name).read_bytes().splitlines()]
        for record in records:
            record.update({column: json.loads(record[column]) for column in JSON_COLUMNS if record[column]})
        return sorted(records, key=lambda record: record["id"])

    def assert_holds(self, db: str, expected: str) -> None:
        self.report(f"snapshot --db {db} --file {db}.jsonl")
        self.assert_same(self.records(f"{db}.jsonl"), self.records(f"expected/{expected}.jsonl"))

    def test_every_store_has_its_rows_and_takes_more(self) -> None:
        self.assertEqual(sorted(path.stem for path in self.folder.glob("*.db")), sorted(STORES))
        for name in STORES:
            with self.subTest(name):
                db = f"{name}.db"
                self.assertTrue(self.report(f"inspect {db}")["valid"])
                self.assert_holds(db, name)
                self.assertIn("Refunds take five days.", self.call(OURS, f"search refunds --db {db}"))
                added = self.report(f"add --db {db} --identifier new --fact walrus")["memory_id"]
                self.assertIn("walrus", self.call(OURS, f"search walrus --db {db}"))
                self.assertIn("walrus", self.call(THEIRS, f"search walrus --db {db}"))
                self.report(f"forget --db {db} {added}")
                self.assert_holds(db, name)
                self.assertEqual(self.query(db, "PRAGMA integrity_check"), [{"integrity_check": "ok"}])

    def test_every_package_restores_its_rows(self) -> None:
        for package in ("base", "v2", "one.tar"):
            with self.subTest(package):
                self.assertEqual(self.report(f"verify {package}")["record_count"], 205)
                self.report(f"hydrate --file {package} --db from-{package}.db")
                self.assert_holds(f"from-{package}.db", "attached")

    def test_attachments_are_there_without_their_original(self) -> None:
        (self.folder / "handbook.md").unlink()
        self.report("hydrate --file v2 --db restored.db")
        for db in ("attached.db", "restored.db"):
            self.assertEqual(self.report(f"inspect {db}")["file_references"]["matching"], 1)

    def test_the_signature_holds(self) -> None:
        self.assertEqual(self.report("verify base --signers allowed_signers")["signer"], "backup@example.com")

    def test_the_delta_applies_once(self) -> None:
        self.report("hydrate --file base --db receiver.db")
        self.assertEqual(self.report("delta apply --delta delta --db receiver.db")["applied"], 2)
        self.assert_holds("receiver.db", "replica")
        self.assertEqual(self.report("delta apply --delta delta --db replica.db")["applied"], 0)

    def test_the_replica_takes_a_later_delta(self) -> None:
        self.report("add --db brain.db --identifier new --fact walrus")
        self.report("delta produce --base base --db brain.db --out later")
        self.report("delta apply --delta later --db replica.db")
        self.assert_same(self.rows("replica.db"), self.rows("brain.db"))

    def test_the_replica_undoes_its_delete_from_the_image(self) -> None:
        self.report("delta produce --base base --db attached.db --out undo")
        self.report("delta apply --delta undo --db replica.db")
        self.assert_holds("replica.db", "attached")

    def test_an_import_knows_its_rows(self) -> None:
        (self.folder / "notes/oncall.md").write_text("Page the network team first.\n")
        report = self.report("import --from markdown --db notes --target brain.db")
        self.assertEqual((report["imported"], report["updated"], report["skipped_dupes"]), (1, 1, 1))

    def test_the_handoff_opens(self) -> None:
        self.assertTrue(self.report("handoff verify handoff")["valid"])
        self.assertEqual(self.report("handoff inspect handoff")["entries"], 5)
        self.report("handoff hydrate handoff --db brain.db")
        self.assertIn("rounding error", self.call(OURS, "search rounding --db brain.db"))

    def test_the_project_keeps_its_consent_history_and_records(self) -> None:
        self.folder /= "shop"
        checks = {check["check"]: check["health"] for check in self.report("doctor")["checks"]}
        for name in ("consent", "store", "history", "thread cart", "thread main"):
            self.assertEqual(checks[name], "ok", name)
        for thread, goal in (
            ("main", "Add rate limiting to the login endpoint."),
            ("cart", "Fix the rounding error in cart totals."),
        ):
            self.assertEqual(self.report(f"log --name {thread}")["current"]["contract"]["goal"], goal)
        self.assertIn("rounding error", self.report("ask cart")[0]["text"])
        self.assertEqual(self.report("entity list")[0]["aliases"], ["invoicing"])
        self.assertEqual(self.report(f"record show {DECISION}")["status"], "active")

        self.report("record add note Walrus")
        self.assertEqual([record["title"] for record in self.report("record list")], ["Walrus", "Store money in cents"])
        self.report("done finished --name cart")
        self.assertEqual(self.report("log --name cart")["current"]["revision"], 2)
