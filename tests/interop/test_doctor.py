"""`doctor` calls an agent's hooks ok if, and only if, the real agent runs them all."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from clients import ClientTest
from peers import OURS

Json = dict[str, Any]
EVENTS = {"SessionStart", "Stop", "PreCompact", "SessionEnd"}
STEPS: list[Json] = [{"shell": "true", "input_tokens": 990000}, {"text": "Done."}]
OFF, ON = "[features]\nhooks = false\n", "[features]\nhooks = true\n"


class DoctorTest(ClientTest):
    client: str
    check: str
    settings: str

    def setUp(self) -> None:
        super().setUp()
        (self.project / "sub").mkdir()
        self.calls, self.file = self.folder / "calls", self.home / self.settings
        spy = self.folder / "hotmem-spy"
        spy.write_text(f'#!/bin/sh\ncat >>"{self.calls}"\n')
        spy.chmod(0o755)
        self.hotmem("setup", "--yes")
        self.installed = re.sub(r'"[^"]* hook \|\| true"', f'"{spy} hook || true"', self.file.read_text())
        self.file.write_text(self.installed)

    def put(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def worktree(self) -> Path:
        for line in ("commit -q --allow-empty -m first", "worktree add -q ../tree"):
            git = ["git", "-C", "shop", "-c", "user.name=test", "-c", "user.email=test@example.com", *line.split()]
            self.assertEqual(self.attempt(*git, PATH=os.environ["PATH"]).returncode, 0)
        return self.folder / "tree"

    def assert_verdict(self, runs: bool, folder: Path | None = None, **env: str) -> None:
        """Both doctor and the client, with no flag that bypasses trust, must come out as `runs` says."""
        folder = folder or self.project
        self.calls.write_text("")
        runner = [str(folder) if word == str(self.project) else word for word in self.runner(self.client, STEPS)]
        runner.insert(1, "CLIENT_ENV=" + " ".join(f"{name}={value}" for name, value in env.items()))
        session = self.attempt(*runner, "Run the check")
        self.assertEqual(session.returncode, 0, session.stdout + session.stderr)
        ran = set(re.findall(r'"hook_event_name": ?"(\w+)"', self.calls.read_text()))
        self.assertEqual(ran == EVENTS, runs, ran)

        command = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(folder), OURS, "--json", "doctor"]
        report = json.loads(self.attempt(*command, HOME=str(self.home), PATH=str(self.folder / "bin"), **env).stdout)
        check = next(check for check in report["checks"] if check["check"] == self.check)
        self.assertEqual(check["health"], "ok" if runs else "problem", check)


class Codex(DoctorTest):
    client, check, settings = "codex", "codex", ".codex/hooks.json"

    def trust(self, file: Path | None = None, **changes: Json) -> str:
        """Trusts the installed hooks, as if an event's hook had these values and `matcher`."""
        lines = []
        for event, groups in json.loads(self.installed)["hooks"].items():
            name = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
            hook = {**groups[0]["hooks"][0], "async": False, **changes.get(event, {})}
            whole = {"event_name": name, "hooks": [hook]}
            if "matcher" in hook:
                whole["matcher"] = hook.pop("matcher")
            text = json.dumps(whole, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            digest = hashlib.sha256(text.encode()).hexdigest()
            lines.append(f'[hooks.state."{file or self.file}:{name}:0:0"]\ntrusted_hash = "sha256:{digest}"\n')
        return "".join(lines)

    def configure(self, text: str) -> None:
        self.put(self.home / ".codex/config.toml", text)

    def test_the_users_configuration(self) -> None:
        trusted = self.trust()
        for name, text, runs in [
            ("untrusted", "", False),
            ("trusted", trusted, True),
            ("as Windows saves it", "\ufeff" + trusted.replace("\n", "\r\n"), True),
            ("stale", self.trust(Stop={"command": "/old/hotmem hook || true"}), False),
            ("another home", self.trust(Path("/old/.codex/hooks.json")), False),
            ("disabled", trusted + "enabled = false\n", False),
            ("enabled", trusted + "enabled = true\n", True),
            ("feature off", trusted + OFF, False),
            ("feature off by its old name", "features.codex_hooks = false\n" + trusted, False),
            ("the new name wins", trusted + ON + "codex_hooks = false\n", True),
        ]:
            with self.subTest(name):
                self.configure(text)
                self.assert_verdict(runs)

    def test_hooks_that_a_user_has_edited(self) -> None:
        start = {"matcher": "", "statusMessage": "Lädt", "additionalContextLimit": 9000}
        cases: list[tuple[str, Json, Json, bool]] = [
            ("SessionStart", start, start, True),
            ("SessionStart", {"timeout": 11}, {}, False),
            ("SessionStart", {"timeout": None, "additionalContextLimit": 2500, "note": "x"}, {"timeout": 600}, True),
            ("PreCompact", {"matcher": "auto"}, {"matcher": "auto"}, True),
            ("PreCompact", {"matcher": "auto"}, {}, False),
            ("Stop", {"matcher": "x", "additionalContextLimit": 9000}, {}, True),
            ("SessionEnd", {"timeout": 10}, {}, True),
            ("SessionEnd", {"timeout": 10}, {"timeout": 10}, False),
        ]
        for event, written, trusted, runs in cases:
            with self.subTest(event=event, written=written, trusted=trusted):
                settings = json.loads(self.installed)
                group = settings["hooks"][event][0]
                for key, value in written.items():
                    (group if key == "matcher" else group["hooks"][0])[key] = value
                self.file.write_text(json.dumps(settings))
                self.configure(self.trust(None, **{event: trusted}))
                self.assert_verdict(runs)

    def test_what_else_the_file_holds(self) -> None:
        self.configure(self.trust())
        hooks, foreign = json.loads(self.installed)["hooks"], [{"hooks": [{"type": "http"}]}]
        before = [{"hooks": [{"type": "command", "command": "true"}]}]
        for name, text, runs in [
            ("a byte-order mark", "\ufeff" + self.installed, False),
            ("a description", json.dumps({"hooks": hooks, "description": "Mine"}), True),
            ("an unknown key", json.dumps({"hooks": hooks, "$schema": "x"}), False),
            ("an unknown event", json.dumps({"hooks": {**hooks, "Notification": foreign}}), True),
            ("an unknown type", json.dumps({"hooks": {**hooks, "PreToolUse": foreign}}), False),
            ("a hook before ours", json.dumps({"hooks": {**hooks, "Stop": before + hooks["Stop"]}}), False),
        ]:
            with self.subTest(name):
                self.file.write_text(text)
                self.assert_verdict(runs)

    def test_a_projects_configuration_counts_once_it_is_trusted(self) -> None:
        project, tree = f'[projects."{self.project}"]\ntrust_level = "trusted"\n', self.worktree()
        for user, own, folder, runs in [
            ("", OFF, self.project, True),
            (project, OFF, self.project, False),
            (project, OFF, self.project / "sub", False),
            (project, OFF, tree, False),
            (project + OFF, ON, self.project, True),
        ]:
            with self.subTest(user=user, own=own, folder=folder.name):
                self.configure(self.trust() + user)
                for root in (self.project, tree):
                    self.put(root / ".codex/config.toml", own)
                self.assert_verdict(runs, folder)

    def test_a_linked_home(self) -> None:
        link, real = self.home / ".codex", self.folder / "dotfiles"
        link.rename(real)
        link.symlink_to(real)
        for named in (link, real):
            with self.subTest(named.name):
                self.configure(self.trust(named / "hooks.json"))
                self.assert_verdict(named == link)
                self.assert_verdict(named == real, None, CODEX_HOME=str(link))


class ClaudeCode(DoctorTest):
    client, check, settings = "claude", "claude-code", ".claude/settings.json"

    def test_the_precedence_of_its_files(self) -> None:
        self.worktree()
        shared, local = ".claude/settings.json", ".claude/settings.local.json"
        cases: list[tuple[dict[str, bool], str, bool]] = [
            ({}, "shop", True),
            ({f"shop/{shared}": True}, "shop", False),
            ({f"home/{shared}": False, f"shop/{shared}": True}, "shop", False),
            ({f"home/{shared}": True, f"shop/{shared}": False}, "shop", False),
            ({f"shop/{shared}": False, f"shop/{local}": True}, "shop", False),
            ({f"home/{shared}": True, f"shop/{shared}": True, f"shop/{local}": False}, "shop", True),
            ({f"shop/sub/{shared}": True}, "shop/sub", False),
            ({f"shop/sub/{local}": True}, "shop/sub", False),
            ({f"shop/{local}": True, f"shop/sub/{local}": False}, "shop/sub", False),
            ({f"shop/{local}": False, f"shop/sub/{local}": True}, "shop/sub", True),
            ({f"shop/{local}": True}, "tree", False),
            ({f"tree/{local}": True}, "tree", False),
            ({f"shop/{local}": False, f"tree/{local}": True}, "tree", True),
            ({f"shop/{shared}": True}, "tree", True),
        ]
        for values, folder, runs in cases:
            with self.subTest(values=values, folder=folder):
                for name in ("shop", "shop/sub", "tree"):
                    shutil.rmtree(self.folder / name / ".claude", ignore_errors=True)
                self.file.write_text(self.installed)
                for name, value in values.items():
                    others = json.loads(self.installed) if self.folder / name == self.file else {}
                    self.put(self.folder / name, json.dumps({**others, "disableAllHooks": value}))
                self.assert_verdict(runs, self.folder / folder)

    def test_a_projects_file_as_people_save_it(self) -> None:
        for text, runs in [
            ('\ufeff{\r\n"disableAllHooks": true\r\n}', False),
            ('{"disableAllHooks": true,}', True),
            ('{"disableAllHooks": "true"}', True),
        ]:
            with self.subTest(text):
                self.put(self.project / ".claude/settings.json", text)
                self.assert_verdict(runs)
