"""A task passes between the real Codex and Claude Code, which run offline against a scripted model."""

import shlex
from typing import Any

from clients import TRUST, ClientTest

GOAL = "Add a discount function to shop.py and make the unit tests pass"
CHECK = "python3 -m unittest"
TEST = "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(shop.discount(9), 8)\n"


class RealClients(ClientTest):
    def setUp(self) -> None:
        super().setUp()
        (self.project / "test_shop.py").write_text(TEST)
        (self.project / ".gitignore").write_text("__pycache__\n")

    def half(self, client: str) -> list[dict[str, Any]]:
        edit = self.write(client, "shop.py", "from rates import discount")
        return [edit, {"shell": CHECK}, {"text": "We decided to keep the rates in their own module."}]

    def rest(self, client: str) -> list[dict[str, Any]]:
        edit = self.write(client, "rates.py", "def discount(price): return price - 1")
        return [edit, {"shell": CHECK}, {"text": "The discount works."}]

    def contract(self) -> Any:
        return self.hotmem("log")["current"]["contract"]

    def assert_got_open_task(self) -> None:
        (brief,) = self.briefs()
        for text in (GOAL, "Status: in_progress", f"fix it: {CHECK}", "rates in their own module", "shop.py"):
            self.assertIn(text, brief)

    def assert_finished(self) -> None:
        contract = self.contract()
        found = [contract[key] for key in ("goal", "status", "verification", "files_edited")]
        self.assertEqual(found, [GOAL, "completed", "passed", ["rates.py", "shop.py"]])

    def check_hooks(self, first: str, second: str) -> None:
        self.hotmem("setup", "--yes")
        self.session(first, GOAL, self.half(first))
        self.assertEqual(self.briefs(), [])
        self.session(second, "continue", self.rest(second))
        self.assert_got_open_task()
        self.assert_finished()

        self.session(first, "continue", [{"text": "There is nothing to do."}])
        self.assertIn("Nothing to do", self.briefs()[0])
        self.assert_finished()
        self.assertEqual([objective["text"] for objective in self.hotmem("log")["objectives"]], [GOAL])

    def test_hooks_from_codex_to_claude(self) -> None:
        self.check_hooks("codex", "claude")

    def test_hooks_from_claude_to_codex(self) -> None:
        self.check_hooks("claude", "codex")

    def check_compaction(self, client: str, other: str) -> None:
        self.hotmem("setup", "--yes")
        edit, check, last = self.half(client)
        self.session(client, GOAL, [edit, {**check, "input_tokens": 990_000}, last])
        self.assertIn("Earlier work was summarised.", self.requests()[-1])
        self.assertIn("# Resume brief", self.requests()[-1])
        self.assertTrue(GOAL in self.briefs()[-1] and CHECK in self.briefs()[-1], self.briefs())
        self.session(other, "continue", self.rest(other))
        self.assert_got_open_task()
        self.assert_finished()

    def test_compaction_in_codex(self) -> None:
        self.check_compaction("codex", "claude")

    def test_compaction_in_claude(self) -> None:
        self.check_compaction("claude", "codex")

    def check_switch(self, first: str, second: str, hooks: bool) -> Any:
        if hooks:
            self.hotmem("setup", "--yes")
        self.session(first, GOAL, self.half(first))
        # The runner takes the prompt first, and the client's options after it.
        # Without hooks, Codex has to read the file that the prompt names.
        reading = [{"shell": "cat .git/hotmem/captured/launches/*.md"}] if second == "codex" and not hooks else []
        runner = shlex.join(self.runner(second, reading + self.rest(second)))
        wrapper = self.folder / "bin" / second
        wrapper.write_text(f'#!/bin/bash\nexec {runner} "${{@: -1}}" "${{@:1:$#-2}}"\n')
        wrapper.chmod(0o755)
        report = self.hotmem("switch", second, "--", *TRUST[second])
        self.assertNotIn(GOAL, " ".join(report["argv"]))
        self.assert_got_open_task()
        self.assert_finished()
        (transcript,) = (self.home / f".{second}").glob("[ps]*/**/*.jsonl")
        self.assertTrue(transcript.name.endswith(report["after"]["session_id"] + ".jsonl"))
        self.assertFalse(self.hotmem("switch", second)["launched"])
        return report

    def test_switch_to_claude_binds_the_exact_id(self) -> None:
        report = self.check_switch("codex", "claude", hooks=False)
        self.assertEqual(report["session_id"], report["after"]["session_id"])

    def test_switch_to_claude_beside_hooks(self) -> None:
        self.check_switch("codex", "claude", hooks=True)

    def test_switch_to_codex(self) -> None:
        self.check_switch("claude", "codex", hooks=False)

    def test_switch_to_codex_beside_hooks(self) -> None:
        self.check_switch("claude", "codex", hooks=True)
