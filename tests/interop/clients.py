"""A project in which the real Codex and Claude Code run offline against a scripted model."""

import json
import os
from typing import Any

from peers import OURS, SHARED, PeerTest

RUN_CLIENT = str(SHARED / "tools/real-clients/run-client")
TRUST = {"codex": ["--dangerously-bypass-hook-trust"], "claude": []}


class ClientTest(PeerTest):
    def setUp(self) -> None:
        super().setUp()
        self.project, self.home = self.folder / "shop", self.folder / "home"
        for folder in (self.project, self.home / ".codex", self.home / ".claude", self.folder / "bin"):
            folder.mkdir(parents=True)
        self.assertEqual(self.attempt("git", "init", "-q", "shop", PATH=os.environ["PATH"]).returncode, 0)
        self.hotmem("init", "--consent", "I agree")

    def hotmem(self, *arguments: str) -> Any:
        # Only our wrappers and git can be found, never an installed client.
        git = self.folder / "bin/git"
        if not git.exists():
            git.symlink_to(self.attempt("sh", "-c", "command -v git", PATH=os.environ["PATH"]).stdout.strip())
        command = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', self.project, OURS, "--json", *arguments]
        result = self.attempt(*command, HOME=str(self.home), PATH=str(self.folder / "bin"))
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return json.loads(result.stdout)

    def runner(self, client: str, steps: list[dict[str, Any]]) -> list[str]:
        (self.home / "requests.jsonl").write_text("")
        scenario = self.folder / "scenario.json"
        scenario.write_text(json.dumps({"steps": steps, "summary": "Earlier work was summarised."}))
        env = [f"PATH={os.environ['PATH']}", f"HOME={self.folder}", f"CLIENTS_DIR={os.environ['PEERS']}/clients"]
        return ["/usr/bin/env", *env, RUN_CLIENT, client, str(scenario), str(self.project), str(self.home)]

    def session(self, client: str, prompt: str, steps: list[dict[str, Any]], *arguments: str) -> None:
        result = self.attempt(*self.runner(client, steps), prompt, *TRUST[client], *arguments)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def requests(self) -> list[str]:
        """What reached the model in the last session."""
        lines = (self.home / "requests.jsonl").read_text().splitlines()
        return [json.dumps(json.loads(line), ensure_ascii=False) for line in lines]
