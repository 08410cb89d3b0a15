"""Times `handoff prepare` beside a bare Python `json.loads` loop over the same transcript.

usage: benches/run handoff [--megabytes N] [--rounds N]

The transcripts repeat the shared folder's real sessions of each agent, with fresh ids in every copy.
"""

import argparse
import json
import re
import sys
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import harness

LOOP = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
# The last four digits of a UUID, which each copy replaces.
UUID_END = re.compile(rb'(?<=-[0-9a-f]{8})[0-9a-f]{4}(?=")')


def whole_lines(session: Path) -> bytes:
    """Without the torn and joined lines that the loop cannot read."""
    lines = []
    for line in session.read_bytes().splitlines():
        with suppress(ValueError):
            json.loads(line)
            lines.append(line + b"\n")
    return b"".join(lines)


def write_transcript(path: Path, agent: str, megabytes: int) -> None:
    folder = Path(harness.program("SHARED")) / "data/public/transcripts"
    labels = json.loads((folder / "labels.json").read_text())["sessions"]
    sessions = [whole_lines(folder / label["file"]) for label in labels if label["agent"] == agent]
    pieces = [UUID_END.split(session) for session in sessions]
    with path.open("wb") as out:
        for copy in count():
            out.write((b"%04x" % copy).join(pieces[copy % len(pieces)]))
            if out.tell() >= megabytes * 10**6:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    hotmem = harness.program("HOTMEM")
    harness.print_comparison_header("json.loads")
    with harness.scratch() as home:
        source, out = home / "session.jsonl", home / "out"
        for agent in ("claude", "codex"):
            harness.aside(write_transcript, source, agent, options.megabytes)
            prepare: harness.Command = [
                hotmem,
                "handoff",
                "prepare",
                "--source",
                source,
                "--out",
                out,
                "--consent",
                "y",
            ]
            commands: dict[str, harness.Command] = {
                "prepare": prepare,
                "prepare --mode archive": [*prepare, "--mode", "archive"],
                "verify the archive": [hotmem, "handoff", "verify", out],
            }
            trials = [partial(harness.run, command, home, "handoff-") for command in commands.values()]
            loop = partial(harness.run, [sys.executable, "-c", LOOP, source], home)
            theirs, *ours = harness.side_by_side(options.rounds, loop, *trials)
            for job, timing in zip(commands, ours, strict=True):
                harness.print_comparison(f"{agent}, {options.megabytes} MB: {job}", theirs, timing)


if __name__ == "__main__":
    main()
