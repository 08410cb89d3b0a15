"""Handoffs in both directions between hotmem and HotMem 0.2.6."""

import json
import random
import subprocess
from pathlib import Path
from typing import Any

from peers import OURS, SHARED, THEIRS, PeerTest

CASES = Path(__file__).resolve().parents[2] / "conformance/cases/handoff-v1"

# Runs many commands of HotMem 0.2.6 in one process, which saves starting it for each.
BATCH = """
import json, sys
from importlib.metadata import entry_points
from click.testing import CliRunner
(command,) = [point.load() for point in entry_points(group="console_scripts") if point.name == "hotmem"]
results = [CliRunner().invoke(command, line.split()) for line in json.load(sys.stdin)]
json.dump([[result.exit_code, result.output] for result in results], open("results.json", "w"))
"""

SESSION: list[dict[str, Any]] = [
    {"type": "turn", "role": "user", "text": "Fix the café's cart", "timestamp": "2026-01-01T00:00:00Z"},
    {"type": "decision", "text": "Round half up"},
    {"type": "tool_call", "tool": "shell", "args_summary": "pytest"},
    {"type": "tool_result", "tool": "shell", "status": "ok", "result_summary": "3 passed"},
    {"type": "file_reference", "path": "cart.py", "note": "the sum"},
    {"type": "memory_item", "identifier": "tax", "fact": "Tax is 19 %.", "tags": ["é"], "importance": 1},
    {"type": "hidden_prompt"},
    {"type": "next_action", "text": "Release it"},
]


class Handoffs(PeerTest):
    def reference(self, commands: list[str]) -> list[tuple[int, str]]:
        python, env = Path(THEIRS).with_name("python"), {"HOME": str(self.folder)}
        given = json.dumps(commands).encode()
        subprocess.run([python, "-c", BATCH], input=given, cwd=self.folder, env=env, capture_output=True, check=True)
        return json.loads((self.folder / "results.json").read_text())

    def assert_reference_takes(self, packages: list[str]) -> None:
        commands = [f"handoff {verb}" for name in packages for verb in (f"verify {name}", f"hydrate {name} --db db")]
        for command, (code, output) in zip(commands, self.reference(commands), strict=True):
            self.assertEqual(code, 0, f"{command}\n{output}")
            self.assertIn("valid=True" if "verify" in command else "invalid=0", output)

    def export(self, lines: list[dict[str, Any]], label: str = "shop") -> None:
        header = {"format": "codex-export-v1", "session": {"id": "s1", "label": label}}
        numbered = (json.dumps({"id": f"e{seq}", "seq": seq, **line}) + "\n" for seq, line in enumerate(lines, 1))
        (self.folder / "export").mkdir(exist_ok=True)
        (self.folder / "export/export.json").write_text(json.dumps(header))
        (self.folder / "export/session.jsonl").write_text("".join(numbered))

    def test_the_reference_takes_our_package_of_every_transcript(self) -> None:
        packages = []
        for kind in ("generated", "public"):
            folder = SHARED / "data" / kind / "transcripts"
            for label in json.loads((folder / "labels.json").read_text())["sessions"]:
                for mode in ("resume", "archive"):
                    packages.append(name := f"p{len(packages)}")
                    options = f"--out {name} --mode {mode} --consent yes --source".split()
                    self.assertEqual(
                        self.attempt(OURS, "handoff", "prepare", *options, folder / label["file"]).stderr, ""
                    )
                    self.assertEqual(json.loads(self.call(OURS, f"handoff verify {name} --json"))["warnings"], [])
        self.assertGreater(len(packages), 100)
        self.assert_reference_takes(packages)

    def test_whatever_we_write_passes_the_scan_of_the_reference(self) -> None:
        pieces = "token pwd Bearer api_key apıkey ſecret toKen = : \" ' [ é 密 abcd 12345678 - ."
        pieces += " sk- ghp_ AKIA xoxb- QWERTYUI"
        choices, rng = [*pieces.split(), " ", " ", "\n", "\x1c", "\xa0", "a1b2c3d4e5"], random.Random(1)
        texts = ["x " + "".join(rng.choices(choices, k=rng.randrange(1, 30))) for _ in range(6000)]
        self.export([{"type": "turn", "role": "user", "text": text} for text in texts], label="fix token: refresh")
        self.call(OURS, "handoff prepare --source export --out out --mode archive --consent yes")
        self.assert_reference_takes(["out"])

    def test_both_store_the_same_rows_from_either_package(self) -> None:
        door = {"type": "memory_item", "identifier": "door", "fact": "=".join(["password", "4821"])}
        self.export([*SESSION, door])
        for number, (writer, mode) in enumerate((w, m) for w in (OURS, THEIRS) for m in ("resume", "archive")):
            self.call(writer, f"handoff prepare --source export --out p{number} --mode {mode} --consent yes")
            ours, theirs = f"ours{number}.db", f"theirs{number}.db"
            for verb in ("verify", "inspect"):
                self.assertIn("valid=True", self.call(OURS, f"handoff {verb} p{number}"))
            summary = self.call(OURS, f"handoff hydrate p{number} --db {ours}")
            self.assertEqual(summary, self.call(THEIRS, f"handoff hydrate p{number} --db {theirs}"))
            self.assert_same(*(self.rows(db, without=("created_at",)) for db in (ours, theirs)))
            for sql in (
                "SELECT package_id, handoff_id, mode, counts_json FROM handoff_ledger",
                "SELECT memory_id, namespace, event_type, payload_json FROM events",
            ):
                self.assert_same(self.query(ours, sql), self.query(theirs, sql))
            self.assertIn("already_applied=True", self.call(OURS, f"handoff hydrate p{number} --db {theirs}"))
            self.assertIn("already_applied=True", self.call(THEIRS, f"handoff hydrate p{number} --db {ours}"))

    def test_an_export_gives_the_lines_of_the_reference_and_the_contract(self) -> None:
        self.export(SESSION)
        for writer, name in ((OURS, "ours"), (THEIRS, "theirs")):
            self.call(writer, f"handoff prepare --source export --out {name} --mode archive --consent yes")
        for name, more in (("session.jsonl", 1), ("memories.jsonl", 0)):
            ours, theirs = ((self.folder / side / name).read_text().splitlines() for side in ("ours", "theirs"))
            self.assert_same(ours[: len(ours) - more], theirs)

    def test_the_reference_agrees_with_the_cases_that_are_no_additions(self) -> None:
        listed = json.loads(self.call(OURS, "conformance cases --json --only handoff-v1"))
        cases = [case for case in listed if not case["addition"]]
        (self.folder / "handoff-v1").symlink_to(CASES)
        results = self.reference([f"handoff inspect {case['name']}/package" for case in cases])
        self.assertGreater(len(cases), 30)
        for case, (_, output) in zip(cases, results, strict=True):
            with self.subTest(case["name"]):
                self.assertIn(f"reason={case['reason']}" if case["reason"] else "valid=True", output)
