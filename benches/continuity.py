"""The session-start hook, ask and save in a project with 2,000 sessions and 500 revisions, and save --all."""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness

SYLLABLES = [consonant + vowel for consonant in "bcdfgklmnprstv" for vowel in "aeiou"]


class Agents:
    """Writes sessions as Claude Code and Codex do, of made-up words."""

    def __init__(self, home: Path, project: Path, seed: int) -> None:
        self.home, self.project, self.rng = home, project, random.Random(seed)
        self.words = ["".join(self.rng.choices(SYLLABLES, k=self.rng.randint(1, 4))) for _ in range(20_000)]
        self.parent: dict[Path, str] = {}

    def text(self, words: int) -> str:
        return " ".join(self.words[int(len(self.words) ** self.rng.random()) - 1] for _ in range(words))

    def start(self, agent: str, project: Path) -> Path:
        name = str(uuid.UUID(int=self.rng.getrandbits(128)))
        key = "".join(c if c.isalnum() else "-" for c in str(project))
        day = f"2026/{self.rng.randint(1, 12):02}/{self.rng.randint(1, 28):02}"
        folder = f".claude/projects/{key}/" if agent == "claude" else f".codex/sessions/{day}/rollout-"
        path = self.home / f"{folder}{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        header = {"id": name, "cwd": str(project), "base_instructions": {"text": self.text(3000)}}
        path.write_text("" if agent == "claude" else json.dumps({"type": "session_meta", "payload": header}) + "\n")
        return path

    def turn(self, path: Path, calls: int = 5) -> None:
        prompt, reply = f"Change {self.text(20)}", f"{self.text(120)}. We decided to use {self.text(6)}."
        runs = [(f"call-{self.rng.getrandbits(64)}", "cargo test", self.text(600)) for _ in range(calls)]
        lines = (self.claude if ".claude" in path.parts else self.codex)(prompt, runs, reply)
        with path.open("a") as out:
            for line in lines:
                if "payload" not in line:
                    own = str(uuid.UUID(int=self.rng.getrandbits(128)))
                    line |= {"uuid": own, "parentUuid": self.parent.get(path), "cwd": str(self.project)}
                    self.parent[path] = own
                out.write(json.dumps(line) + "\n")

    @staticmethod
    def claude(prompt: str, runs: list[tuple[str, str, str]], reply: str) -> list[dict[str, Any]]:
        turns: list[tuple[str, Any]] = [("user", prompt)]
        for call, command, output in runs:
            turns.append(
                ("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}])
            )
            turns.append(("user", [{"type": "tool_result", "tool_use_id": call, "content": output}]))
        turns.append(("assistant", [{"type": "text", "text": reply}]))
        return [{"type": role, "message": {"role": role, "content": content}} for role, content in turns]

    @staticmethod
    def codex(prompt: str, runs: list[tuple[str, str, str]], reply: str) -> list[dict[str, Any]]:
        lines: list[tuple[str, Any]] = [("event_msg", {"type": "user_message", "message": prompt})]
        for call, command, output in runs:
            asked = {"type": "function_call", "name": "shell_command", "arguments": json.dumps({"command": command})}
            answered = {"type": "function_call_output", "output": f"Exit code: 0\nOutput:\n{output}"}
            lines += [("response_item", {**item, "call_id": call}) for item in (asked, answered)]
        lines += [("event_msg", {"type": "agent_message", "message": reply}), ("event_msg", {"type": "task_complete"})]
        return [{"type": kind, "payload": payload} for kind, payload in lines]


def copy_public_sessions(home: Path, project: Path, count: int) -> int:
    """Puts copies of real sessions where their agents keep them, each with a new id. Returns their bytes."""
    public = Path(os.environ["SHARED"], "data/public")
    originals = sorted(path for agent in ("claude", "codex") for path in public.glob(f"*/{agent}/*.jsonl"))
    originals = [path for path in originals if '"cwd"' in path.read_text()]
    agents, size = Agents(home, project, 0), 0
    for original in itertools.islice(itertools.cycle(originals), count):
        path = agents.start(original.parent.name, project)
        text = original.read_text().replace(original.stem[-36:], path.stem[-36:])
        size += path.write_text(re.sub(r'"cwd": ?"(?:[^"\\]|\\.)*"', f'"cwd":"{project}"', text))
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    with harness.scratch() as home:
        project = home / "shop"
        for number in range(300):
            (project / f"src/{number // 20}").mkdir(parents=True, exist_ok=True)
            (project / f"src/{number // 20}/{number}.rs").write_text(f"// {number}\n" * 200)
        env = {"HOME": str(home), "PATH": os.environ["PATH"]}

        def run(*command: str | Path, stdin: str = "", expect: str = "") -> harness.Timing:
            started = time.perf_counter()
            done = subprocess.run(command, cwd=project, env=env, input=stdin, capture_output=True, text=True)
            if done.returncode or expect not in done.stdout:
                raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
            return harness.Timing(time.perf_counter() - started, 0)

        def measure(job: str, trial: Callable[[], harness.Timing], rounds: int = args.rounds) -> None:
            os.sync()
            harness.print_row(job, f"{harness.side_by_side(rounds, trial)[0].seconds * 1000:.0f} ms")

        hotmem, agents = harness.program("HOTMEM"), Agents(home, project, args.seed)
        run("git", "init")
        run("git", "add", ".")
        run("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "commit", "-m", "first")
        for number in range(10):
            (project / f"src/0/{number}.rs").write_text(agents.text(800))
        run(hotmem, "init", "--consent", "benchmark")
        sessions = [agents.start(["claude", "codex"][number % 2], project) for number in range(2000)]
        for number, path in enumerate(sessions):
            for _ in range(8 if number < 500 else 1):
                agents.turn(path, calls=1)
            os.utime(path, (1e9 + number, 1e9 + number))
        run(hotmem, "save", "--all", expect="sessions=2000")
        # A thread keeps 50 revisions, so ten hold 500.
        for number, path in enumerate(sessions[:500]):
            run(hotmem, "save", "--source", path, "--name", f"thread-{number % 10}" if number % 10 else "main")
        run(hotmem, "save", "--source", sessions[499], "--next", "Go on")

        def hook(event: str, path: Path, expect: str = "") -> harness.Timing:
            call = {"hook_event_name": event, "source": "startup", "cwd": str(project), "transcript_path": str(path)}
            return run(hotmem, "hook", stdin=json.dumps({**call, "session_id": path.stem[-36:]}), expect=expect)

        harness.print_header("Job", "Median")
        measure("session-start hook", lambda: hook("SessionStart", agents.start("claude", project), "## Goal"))
        measure("`ask`", lambda: run(hotmem, "ask", f"why did we use {agents.text(4)}?", expect="1. "))
        measure("`log`", lambda: run(hotmem, "log", expect="Revisions"))
        for agent in ("claude", "codex"):
            large = agents.start(agent, project)
            while large.stat().st_size < 50 << 20:
                agents.turn(large)

            def save(path: Path = large) -> harness.Timing:
                agents.turn(path)
                return run(hotmem, "save", expect="saved=True")

            def stop(path: Path = large) -> harness.Timing:
                agents.turn(path)
                return hook("Stop", path)

            measure(f"first `save` of a 50 MB {agent} session", save, rounds=1)
            measure("`save` after one more turn", save)
            measure("turn-end hook after one more turn", stop)
        size = sum(path.stat().st_size for path in (project / ".git/hotmem").rglob("*") if path.is_file())

        project = home / "past"
        project.mkdir()
        run(hotmem, "init", "--consent", "benchmark")
        megabytes = copy_public_sessions(home, project, 500) / 2**20
        job = f"`save --all` of 500 public sessions, {megabytes:.0f} MB"
        measure(job, lambda: run(hotmem, "save", "--all", expect="sessions=500"), rounds=1)
        print(f"\nThe first project's captures take {size / 2**20:.0f} MB.")


if __name__ == "__main__":
    main()
