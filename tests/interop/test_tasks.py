"""The real Codex and Claude Code each get the right one of several open tasks."""

import shlex
from typing import Any

from clients import ClientTest
from peers import OURS

CART = "Fix the rounding error in cart totals"
LOGIN = "Add rate limiting to the login endpoint"
IDLE = [{"text": "Looking."}]


class SeveralTasks(ClientTest):
    def setUp(self) -> None:
        super().setUp()
        self.git("commit", "-q", "--allow-empty", "-m", "first")
        self.hotmem("setup", "--yes", "--mcp")

    def begin(self, client: str, goal: str, file: str, *arguments: str) -> None:
        steps = [self.write(client, file, "pass"), {"text": f"I still need to finish {file}."}]
        self.session(client, goal, steps, *arguments)

    def task(self, goal: str) -> Any:
        (task,) = [task for task in self.hotmem("log")["tasks"] if task["goal"] == goal]
        return task

    def assert_given(self, goal: str, other: str) -> None:
        (brief,) = self.briefs()
        self.assertIn(goal, brief)
        self.assertNotIn(other, brief)

    def test_each_branch_has_its_task(self) -> None:
        for branch, client, goal in (("cart", "claude", CART), ("login", "codex", LOGIN)):
            self.git("checkout", "-q", "-b", branch)
            self.begin(client, goal, f"{branch}.py")
        for client in ("codex", "claude"):
            for branch, goal, other in (("cart", CART, LOGIN), ("login", LOGIN, CART)):
                self.git("checkout", "-q", branch)
                self.session(client, "continue", IDLE)
                self.assert_given(goal, other)
        self.assertEqual([self.task(goal)["branch"] for goal in (CART, LOGIN)], ["cart", "login"])

    def check_resume(self, client: str, other: str, flag: str) -> None:
        self.begin(client, CART, "cart.py")
        session = self.task(CART)["session_id"]
        self.begin(other, LOGIN, "login.py")
        # A resumed session is briefed only if something has changed.
        self.git("commit", "-q", "--allow-empty", "-m", "second")
        self.session(
            client,
            "continue",
            [self.write(client, "printer.py", "pass"), {"text": "More is left to do."}],
            flag,
            session,
        )
        self.assert_given(CART, LOGIN)
        self.assertNotIn(LOGIN, self.requests()[-1])
        self.assertEqual(
            self.hotmem("log", "--task", "rounding")["current"]["contract"]["files_edited"], ["cart.py", "printer.py"]
        )
        self.assertEqual(self.task(LOGIN)["files"], ["login.py"])

    def test_resume_in_claude(self) -> None:
        self.check_resume("claude", "codex", "--resume")

    def test_resume_in_codex(self) -> None:
        self.check_resume("codex", "claude", "resume")

    def test_a_worktree_has_its_task(self) -> None:
        self.begin("claude", CART, "cart.py")
        main, tree = self.project, self.folder / "login"
        self.git("worktree", "add", "-q", "-b", "login", str(tree))
        self.project = tree
        self.begin("codex", LOGIN, "login.py")
        self.session("claude", "continue", IDLE)
        self.assert_given(LOGIN, CART)
        self.project = main
        self.git("worktree", "remove", "--force", str(tree))
        self.git("clean", "-qxdf")
        self.session("codex", "continue", IDLE)
        self.assert_given(CART, LOGIN)
        self.assertEqual(self.task(LOGIN)["branch"], "login")

    def test_claudes_own_worktree_is_captured(self) -> None:
        steps: list[dict[str, Any]] = [{"shell": "echo pass > login.py"}, {"text": "I still need to test it."}]
        self.session("claude", LOGIN, steps, "--worktree", "login")
        self.assertEqual(self.task(LOGIN)["branch"], "worktree-login")

    def test_an_agent_fetches_a_listed_task_and_states_the_next_step(self) -> None:
        self.begin("claude", CART, "cart.py")
        self.begin("claude", LOGIN, "login.py")
        config = self.home / ".codex/config.toml"
        entry = "[mcp_servers.hotmem]\n"
        config.write_text(config.read_text().replace(entry, entry + 'default_tools_approval_mode = "approve"\n'))
        for client, goal, other, options in (
            ("codex", CART, LOGIN, []),
            ("claude", LOGIN, CART, ["--allowedTools", "mcp__hotmem"]),
        ):
            fetch = shlex.join([str(OURS), "log", "--brief", "--task", self.task(goal)["id"]])
            state = {"name": "mcp__hotmem__save_progress", "input": {"next": f"Ask {client} about it"}}
            self.session(client, "continue", [{"shell": fetch}, {"calls": [state]}, *IDLE], *options)
            self.assertIn("## Open tasks", self.requests()[0])
            self.assert_given(goal, other)
            self.assertEqual(self.task(goal)["next_action"], f"Ask {client} about it")
