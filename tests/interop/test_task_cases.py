"""Each row of the table in the shared cases' README, on its own transcripts."""

import json
import shutil
import subprocess
from typing import Any

from clients import ClientTest
from peers import OURS, SHARED

CASES = SHARED / "cases/tasks/transcripts"


class TaskCases(ClientTest):
    def hook(self, event: str, name: str, source: str = "startup") -> str:
        call = {"hook_event_name": event, "source": source, "cwd": str(self.project), "session_id": name}
        path = self.home / f".claude/projects/shop/{name}.jsonl"
        if (CASES / path.name).exists():
            text = (CASES / path.name).read_text().replace("/tmp/shop", str(self.project))
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            call["session_id"] = json.loads(text.splitlines()[0])["sessionId"]
        env = {"HOME": str(self.home), "PATH": str(self.folder / "bin")}
        given = json.dumps({**call, "transcript_path": str(path)})
        return subprocess.run([OURS, "hook"], input=given, env=env, capture_output=True, text=True, check=True).stdout

    def save(self, *names: str) -> Any:
        for name in names:
            self.hook("Stop", name)
        return self.hotmem("log")["current"]

    def assert_holds(self, text: str, *parts: str) -> None:
        for part in parts:
            self.assertIn(part, text.lower())

    def open_goals(self) -> str:
        return "\n".join(task["goal"] for task in self.hotmem("log")["tasks"]).lower()

    def test_resume(self) -> None:
        self.save("task-cart", "task-auth")
        self.assertNotIn("rate limit", self.hook("SessionStart", "task-cart", "resume").lower())

    def test_two_branches(self) -> None:
        for name in ("cart", "auth"):
            self.git("checkout", "-q", "-b", name)
            self.git("commit", "-q", "--allow-empty", "-m", name)
            self.save(f"task-{name}")
        self.git("checkout", "-q", "cart")
        brief = self.hook("SessionStart", "new")
        self.assert_holds(brief, "## goal", "rounding")
        self.assertNotIn("rate limit", brief.lower())

    def test_one_branch(self) -> None:
        self.save("task-cart", "task-auth")
        self.assert_holds(self.hook("SessionStart", "new"), "## open tasks", "rounding", "rate limit")
        self.hotmem("done", "rate limiting merged")
        self.assertEqual(("rounding" in self.open_goals(), "rate limit" in self.open_goals()), (True, False))

    def test_side_question(self) -> None:
        self.save("task-cart", "side-question")
        contract = self.hotmem("switch", "codex", "--no-launch")["contract"]
        self.assertEqual(("rounding" in contract["goal"], contract["status"]), (True, "in_progress"))

    def test_continue(self) -> None:
        for name in ("continue-named", "continue-bare"):
            shutil.rmtree(self.project / ".git/hotmem/captured", ignore_errors=True)
            contract = self.save("task-cart", name)["contract"]
            self.assertEqual(("rounding" in contract["goal"], contract["status"]), (True, "in_progress"))
            self.assertEqual(len(self.hotmem("log")["tasks"]), 1)

    def test_go_ahead(self) -> None:
        self.assert_holds(
            self.save("goal-is-go-ahead")["brief"], "csv export", "csv_export", "semicolons", "customer emails"
        )

    def test_keep_going(self) -> None:
        self.assert_holds(self.save("goal-is-keep-going")["contract"]["goal"], "twelve reports")

    def test_correction(self) -> None:
        self.assert_holds(
            self.save("correction-replaces-goal")["contract"]["goal"], "webhook", "retries", "exponential backoff"
        )

    def test_constraint(self) -> None:
        self.assert_holds(self.save("constraint-lost")["brief"], "pdf", "vendor/")

    def test_question(self) -> None:
        self.assert_holds(self.save("question-becomes-fix")["contract"]["next_action"], "expla", "change nothing")

    def test_notification(self) -> None:
        goal = self.save("notification-in-goal")["contract"]["goal"]
        self.assertTrue(goal and "<" not in goal and "Then:" not in goal, goal)

    def test_decisions(self) -> None:
        self.save("decision-noise")
        self.assertEqual(self.hotmem("ask", "what did we decide?"), [])
        self.save("decision-missed")
        self.assert_holds(self.hotmem("ask", "what did we decide?")[0]["text"], "postgres")
