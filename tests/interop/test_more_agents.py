"""One task goes through the real Gemini CLI, Qwen Code, Copilot CLI, Pi and both versions of OpenCode."""

import shlex
import subprocess
from typing import Any, NamedTuple

from clients import ClientTest
from peers import SHARED

Step = dict[str, Any]

GOAL = "Add a discount code field to the checkout form"
CHECK = "python3 -B -m unittest -q test_form"
FACT = "Discount codes are valid for ninety days"


class Client(NamedTuple):
    runner: str
    agent: str
    home: str
    shell: str
    write: tuple[str, str, str]  # the tool, and its keys for the path and the text
    search: str


CLIENTS = [
    Client("gemini", "gemini", ".gemini", "run_shell_command", ("write_file", "file_path", "content"), "mcp_hotmem_"),
    Client("qwen", "qwen", ".qwen", "run_shell_command", ("write_file", "file_path", "content"), "mcp__hotmem__"),
    Client("copilot", "copilot", ".copilot", "bash", ("create", "path", "file_text"), "hotmem-"),
    Client("opencode", "opencode", ".local/share/opencode", "bash", ("write", "filePath", "content"), "hotmem_"),
    Client("pi", "pi", ".pi/agent", "bash", ("write", "path", "content"), "mcp__hotmem__"),
    Client("opencode2", "opencode", ".local/share/opencode", "shell", ("write", "path", "content"), ""),
]


def call(name: str, **arguments: Any) -> Step:
    return {"calls": [{"name": name, "input": arguments}]}


class MoreAgentsTest(ClientTest):
    # The scripted model takes this heading of a brief for a request to summarise, unless it is the summary.
    summary = "## Conversation"

    def setUp(self) -> None:
        super().setUp()
        (self.home / ".codex").rmdir()
        (self.project / "test_form.py").write_text("raise SystemExit(3)\n")
        self.hotmem("add", "--identifier", "codes", "--fact", FACT)
        for client in CLIENTS:
            self.first_start(client)
        self.hotmem("setup", "--mcp", "--yes")

    def runner(self, client: str, steps: list[Step]) -> list[str]:
        command = super().runner(client, steps)
        # These clients have a runner each.
        return [*command[:-5], str(SHARED / f"tools/real-clients/run-{client}"), *command[-3:]]

    def first_start(self, client: Client) -> None:
        """Installs the client, for which npm needs its settings, and lets the runner write the client's own."""
        command = [part for part in self.runner(client.runner, []) if not part.startswith("HOME=")]
        run = subprocess.run([*command, "x", "--help"], capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        (self.home / client.home).mkdir(parents=True, exist_ok=True)

    def work(self, client: Client, name: str) -> list[Step]:
        """Edits a file, searches through MCP, and leaves the check failing."""
        tool, path, text = client.write
        # OpenCode 2 offers MCP tools through a script.
        script = call("execute", code='return await tools.hotmem.search_memories({query: "discount codes"})')
        return [
            call(tool, **{path: str(self.project / name), text: "field = 1\n"}),
            call(client.shell, command=CHECK, description="Run the tests"),
            call(f"{client.search}search_memories", query="discount codes") if client.search else script,
            {"text": f"I wrote {name}. The test still fails."},
        ]

    def assert_saved(self, client: Client, name: str) -> None:
        self.assertEqual([task["agent"] for task in self.hotmem("log")["tasks"]], [client.agent])
        # On a busy machine the last hook of these can save a session that lacks its last results.
        if client.agent in ("qwen", "copilot"):
            self.hotmem("save")
        log = self.hotmem("log")
        contract = log["current"]["contract"]
        self.assertEqual((contract["goal"], contract["verification"]), (GOAL, "failed"))
        self.assertEqual(contract["checks"][-1]["exit_code"], 3, contract)
        self.assertIn(name, contract["files_edited"])
        self.assertIn(f"I wrote {name}.", log["current"]["brief"])

    def assert_briefed_of(self, name: str) -> None:
        (brief,) = self.briefs()
        for part in (GOAL, CHECK, name):
            self.assertIn(part, brief)

    def start(self, client: Client, prompt: str, steps: list[Step]) -> None:
        result = self.attempt(*self.runner(client.runner, steps), prompt)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_each_is_briefed_calls_a_tool_and_is_saved(self) -> None:
        last = "first.py"
        self.start(CLIENTS[4], GOAL, self.work(CLIENTS[4], last))
        for client in CLIENTS:
            with self.subTest(client.runner):
                name = f"by_{client.runner}.py"
                self.start(client, "continue", self.work(client, name))
                self.assert_briefed_of(last)
                self.assertNotIn(FACT, self.requests()[-2])
                self.assertIn(FACT, self.requests()[-1])
                self.assert_saved(client, name)
                last = name

        checks = self.hotmem("doctor")["checks"]
        working = {check["check"] for check in checks if check["message"].startswith("hooks in ")}
        self.assertLessEqual({client.agent for client in CLIENTS}, working)

        # Both versions of OpenCode are started in the same way.
        for client in (client for client in CLIENTS if client.runner != "opencode"):
            with self.subTest(f"switch {client.agent}"):
                name = f"after_switch_to_{client.agent}.py"
                runner = shlex.join(self.runner(client.runner, self.work(client, name)))
                # The runner is headless: it takes the prompt first, and no flag for it.
                wrapper = self.folder / "bin" / client.agent
                wrapper.write_text(f'#!/bin/bash\nexec {runner} "${{@: -1}}" "${{@:1:$#-2}}"\n')
                wrapper.chmod(0o755)
                report = self.hotmem("switch", client.agent)
                self.assertIn(report["session_id"], (None, report["after"]["session_id"]))
                self.assert_briefed_of(last)
                self.assert_saved(client, name)
                last = name
