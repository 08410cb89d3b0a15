"""A project in which the real Codex and Claude Code run offline against a scripted model."""

import json
import os
from typing import Any

from peers import OURS, SHARED, PeerTest

RUN_CLIENT = str(SHARED / "tools/real-clients/run-client")
TRUST = {"codex": ["--dangerously-bypass-hook-trust"], "claude": []}


class ClientTest(PeerTest):
    summary = "Earlier work was summarised."

    def setUp(self) -> None:
        super().setUp()
        self.project, self.home = self.folder / "shop", self.folder / "home"
        for folder in (self.project, self.home / ".codex", self.home / ".claude", self.folder / "bin"):
            folder.mkdir(parents=True)
        self.git("init", "-q")
        self.hotmem("init", "--consent", "I agree")

    def git(self, *arguments: str) -> None:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        result = self.attempt("git", "-C", self.project, *author, *arguments, PATH=os.environ["PATH"])
        self.assertEqual(result.returncode, 0, result.stderr)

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
        scenario.write_text(json.dumps({"steps": steps, "summary": self.summary}))
        env = [f"PATH={os.environ['PATH']}", f"HOME={self.folder}", f"CLIENTS_DIR={os.environ['PEERS']}/clients"]
        return ["/usr/bin/env", *env, RUN_CLIENT, client, str(scenario), str(self.project), str(self.home)]

    def session(self, client: str, prompt: str, steps: list[dict[str, Any]], *arguments: str) -> None:
        result = self.attempt(*self.runner(client, steps), prompt, *TRUST[client], *arguments)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def requests(self) -> list[str]:
        """What reached the model in the last session."""
        lines = (self.home / "requests.jsonl").read_text().splitlines()
        return [json.dumps(json.loads(line), ensure_ascii=False) for line in lines]

    def briefs(self) -> list[str]:
        """The briefs in the last request that had any."""
        found = [request.split("# Resume brief — ")[1:] for request in self.requests()]
        texts = [text.split("End of the resume brief.")[0] for text in next(filter(None, reversed(found)), [])]
        # The prompt of a switch is framed as a brief, and only names the file.
        return [text for text in texts if "## Goal" in text]

    def write(self, client: str, name: str, text: str) -> dict[str, Any]:
        if client == "claude":
            return {"calls": [{"name": "Write", "input": {"file_path": str(self.project / name), "content": text}}]}
        patch = f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
        return {"calls": [{"name": "apply_patch", "input": patch}]}
