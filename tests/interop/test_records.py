"""Real Haft folders and our own records, through HotMem 0.2.6 and back."""

import json
import re
from pathlib import Path
from typing import Any

from peers import OURS, SHARED, THEIRS, PeerTest

FOLDERS = sorted((SHARED / "data/public/haft").glob("*/.haft"))
KINDS = {"ProblemCard": "problem", "SolutionPortfolio": "options", "DecisionRecord": "decision"}


def haft_records(folder: Path) -> dict[str, dict[str, Any]]:
    """What the files say, read with no help from hotmem."""
    records = {}
    for path in folder.glob("*/*.md"):
        text = path.read_text()
        if path.parent.name == "specs":
            for block in re.findall(r"```yaml spec-section\n(.*?)```", text, re.S):
                keys = dict(re.findall(r"^(\w+): *(.*)$", block, re.M))
                links = {
                    (relation, target)
                    for relation in ("depends_on", "supersedes")
                    for target in re.findall(r"[\w.-]+", keys.get(relation, ""))
                }
                records[keys["id"]] = {"kind": "specification", "status": keys["status"], "links": links, "body": block}
            continue
        header, body = text.split("\n---\n", 1)
        keys = dict(reversed(re.findall(r"^(\w+): (.*)$", header, re.M)))
        links = {(relation, target) for target, relation in re.findall(r"- ref: (\S+)\n +type: (\S+)", header)}
        links |= set(re.findall(r"^- (\w+) `([^`]+)`", body.partition("## Anchors")[2].split("\n## ")[0], re.M))
        kind = KINDS.get(keys["kind"], "note")
        records[keys["id"]] = {"kind": kind, "status": keys["status"], "links": links, "body": body.strip()}
    return records


class Records(PeerTest):
    def ours(self, arguments: str) -> Any:
        return json.loads(self.call(OURS, f"--json {arguments}"))

    def shown(self, place: str) -> dict[str, Any]:
        ids = [record["id"] for record in self.ours(f"record list --all {place}")]
        return {each: self.ours(f"record show {each} {place}") for each in ids}

    def assert_holds(self, folder: Path, shown: dict[str, Any]) -> None:
        wanted = haft_records(folder)
        self.assertEqual(shown.keys(), wanted.keys())
        for each, record in wanted.items():
            with self.subTest(each):
                self.assertEqual((shown[each]["kind"], shown[each]["status"]), (record["kind"], record["status"]))
                self.assertLessEqual(record["links"], {(link["relation"], link["to"]) for link in shown[each]["links"]})
                self.assertIn(record["body"], shown[each]["text"])

    def through_the_reference(self, db: str, flags: str) -> str:
        """Our snapshot, hydrated and snapshot again by the reference, in a new store."""
        name = f"{db}{flags.replace(' ', '')}"
        self.call(OURS, f"snapshot --db {db} --file {name}.out {flags}")
        self.assertIn("invalid=0", self.call(THEIRS, f"hydrate --file {name}.out --db {name}.theirs"))
        self.assertEqual(self.shown(f"--db {name}.theirs"), self.shown(f"--db {db}"))
        self.call(THEIRS, f"snapshot --db {name}.theirs --file {name}.back {flags}")
        self.call(OURS, f"hydrate --file {name}.back --db {name}.ours")
        return f"{name}.ours"

    def test_every_record_and_link_is_imported_and_survives_the_reference(self) -> None:
        self.assertEqual(len(FOLDERS), 2)
        for number, folder in enumerate(FOLDERS):
            report = self.ours(f"import --from haft --db {folder} --target {number}.db")
            self.assertEqual([Path(skipped["file"]).name for skipped in report["skipped"]], ["workflow.md"])
            for flags in ("--package", ""):
                db = self.through_the_reference(f"{number}.db", flags)
                self.assert_holds(folder, self.shown(f"--db {db}"))
                self.assertEqual(self.ours(f"entity list --db {db}"), self.ours(f"entity list --db {number}.db"))

    def test_a_project_gets_a_file_for_each_record(self) -> None:
        root = self.folder
        for number, folder in enumerate(FOLDERS):
            self.folder = root / str(number)
            (self.folder / ".hotmem").mkdir(parents=True)
            self.ours(f"import --from haft --db {folder}")
            self.assert_holds(folder, self.shown(""))
            self.assertEqual(len(list(self.folder.glob(".hotmem/records/*.md"))), len(haft_records(folder)))
            self.assertEqual(self.ours(f"import --from haft --db {folder}")["imported"], 0)

    def test_two_projects_share_a_store(self) -> None:
        for folder in FOLDERS * 2:
            self.ours(f"import --from haft --db {folder} --target both.db")
        self.assertEqual(len(self.shown("--db both.db")), sum(len(haft_records(folder)) for folder in FOLDERS))

    def test_a_proposal_and_a_confirmation_survive_the_reference(self) -> None:
        ids = [self.ours("record add decision SQS --agent --db own.db")["id"] for _ in range(2)]
        self.ours(f"record confirm {ids[0]} --db own.db")
        shown = self.shown(f"--db {self.through_the_reference('own.db', '--package --gz')}")
        self.assertEqual([shown[each]["status"] for each in ids], ["active", "proposed"])
