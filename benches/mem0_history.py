"""Imports a Mem0 history beside HotMem 0.2.6, and then alone with ten times as many events."""

import argparse
import random
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import harness

Event = tuple[str, str, str | None, str | None, str, str, str | None, int]


def events(count: int) -> Iterator[Event]:
    """Seven in ten events add a memory, two change one and one deletes one. Words follow Zipf's law."""
    rng = random.Random(4)
    words = ["".join(rng.choices("etaoinshrdlucmfwypvbgk", k=rng.randint(2, 10))) for _ in range(30_000)]
    live: list[tuple[str, str, str]] = []

    def new_id() -> str:
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))

    for number in range(count):
        now = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number * 1.000001)).isoformat()
        text = " ".join(words[int(len(words) ** rng.random()) - 1] for _ in range(rng.randint(5, 25)))
        roll = rng.random()
        if roll < 0.7 or not live:
            live.append((new_id(), text, now))
            yield new_id(), live[-1][0], None, text, "ADD", now, None, 0
            continue
        index = rng.randrange(len(live))
        live[index], live[-1] = live[-1], live[index]
        memory, old, born = live.pop()
        if roll < 0.9:
            live.append((memory, text, born))
            yield new_id(), memory, old, text, "UPDATE", born, now, 0
        else:
            yield new_id(), memory, old, None, "DELETE", born, now, 1


def write_history(path: Path, count: int) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            "CREATE TABLE history (id TEXT PRIMARY KEY, memory_id TEXT, old_memory TEXT, new_memory TEXT, event TEXT,"
            " created_at DATETIME, updated_at DATETIME, is_deleted INTEGER, actor_id TEXT, role TEXT)"
        )
        connection.executemany("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, 'user')", events(count))


def make_history(folder: Path, count: int) -> int:
    """Returns how many memories are alive at the end."""
    harness.remove(folder / "history.db")
    harness.aside(write_history, folder / "history.db", count)
    with closing(sqlite3.connect(folder / "history.db")) as connection:
        return int(connection.execute("SELECT sum(event = 'ADD') - sum(is_deleted) FROM history").fetchone()[0])


def trial(program: str, folder: Path, store: str, is_new: bool, expect: str) -> harness.Timing:
    if is_new:
        harness.remove(folder / store)
    return harness.run([program, "import", "--from", "mem0", "--db", "history.db", "--target", store], folder, expect)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ours, theirs = harness.program("HOTMEM"), harness.program("REFERENCE")
    jobs = [("into a new store", True, "imported={},"), ("again", False, "skipped_dupes={},")]
    with harness.scratch() as folder:
        alive = make_history(folder, options.events)
        harness.print_comparison_header()
        for name, is_new, expect in jobs:
            # HotMem 0.2.6 brings deleted memories back, so its count is not checked.
            their_trial = partial(trial, theirs, folder, "theirs.db", is_new, "imported=")
            our_trial = partial(trial, ours, folder, "ours.db", is_new, expect.format(alive))
            timings = harness.side_by_side(options.rounds, their_trial, our_trial)
            harness.print_comparison(f"import {options.events:,} Mem0 events {name}", *timings)

        alive = make_history(folder, 10 * options.events)
        harness.print_header("Job", "hotmem", "Peak MB")
        for name, is_new, expect in jobs:
            timing = trial(ours, folder, "ours.db", is_new, expect.format(alive))
            job = f"import {10 * options.events:,} Mem0 events {name}"
            harness.print_row(job, str(timing), f"{timing.peak_mb:.0f}")


if __name__ == "__main__":
    main()
