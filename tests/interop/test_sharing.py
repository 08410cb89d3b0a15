"""`sync` through a real S3 server, with the real clients in two homes, and with a store that HotMem 0.2.6 writes."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import s3
from clients import ClientTest
from peers import OURS, THEIRS, PeerTest

PATH = {"PATH": os.environ["TOOLS"] + ":/usr/bin:/bin"}
GOAL = "Fix the rounding error in cart totals"


class TwoMachines(ClientTest):
    def setUp(self) -> None:
        super().setUp()
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.variables = self.enterContext(s3.server(Path(folder), PATH | {"HOME": folder, "TMPDIR": folder}))
        team = ""
        for name in ("laptop", "desktop"):
            self.attempt("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name, **PATH)
            team += f"{name} {(self.folder / f'{name}.pub').read_text()}"
        (self.folder / "team").write_text(team)

    def sync(self, *arguments: str | Path) -> Any:
        command = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', self.project, OURS, "--json", "sync", *arguments]
        result = self.attempt(*command, HOME=str(self.home), PATH=str(self.folder / "bin"), **self.variables)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return json.loads(result.stdout)

    def join(self, name: str) -> Any:
        self.hotmem("setup", "--yes")
        keys = ["--signers", self.folder / "team", "--sign-key", self.folder / name]
        return self.sync("--repo", "s3://backups/shop", "--tasks", *keys)

    def test_claude_continues_on_one_what_codex_began_on_the_other(self) -> None:
        self.git("commit", "-q", "--allow-empty", "-m", "first")
        self.git("clone", "-q", ".", str(self.folder / "clone"))
        self.join("laptop")
        self.session(
            "codex", GOAL, [self.write("codex", "cart.py", "pass"), {"text": "I still need to finish cart.py."}]
        )
        self.assertTrue(self.sync()["history"]["encrypted"])

        laptop, (self.project, self.home) = (self.project, self.home), (self.folder / "clone", self.folder / "other")
        (self.home / ".claude").mkdir(parents=True)
        self.hotmem("init", "--consent", "I agree")
        self.assertEqual(len(self.join("desktop")["tasks"]), 1)
        self.session("claude", "continue", [self.write("claude", "tax.py", "pass"), {"text": "More is left to do."}])
        (brief,) = self.briefs()
        self.assertIn(GOAL, brief)
        self.assertIn("cart.py", brief)
        self.sync()

        self.project, self.home = laptop
        self.sync()
        (task,) = self.hotmem("log")["tasks"]
        self.assertEqual((task["goal"], task["agent"], task["files"]), (GOAL, "claude-code", ["cart.py", "tax.py"]))


class Reference(PeerTest):
    def load(self, db: str, *facts: str) -> str:
        lines = (json.dumps({"identifier": "note", "fact_text": fact}) + "\n" for fact in facts)
        (self.folder / "new.jsonl").write_text("".join(lines))
        return self.call(THEIRS, f"hydrate --db {db} --file new.jsonl")

    def test_what_it_writes_to_a_shared_store_is_sent(self) -> None:
        self.load("a.db", "Refunds take five days")
        for name in "ab":
            self.call(OURS, f"sync --db {name}.db --repo repo")
        self.assertIn("loaded=2", self.load("b.db", "Invoices go out on Mondays", "Pays by card"))
        for name in "ba":
            self.call(OURS, f"sync --db {name}.db")
        self.assertEqual(len(self.rows("a.db")), 3)
        self.call(OURS, "diff a.db b.db --exit-code")
        self.assertIn("Mondays", self.call(THEIRS, "search invoices --db a.db"))
