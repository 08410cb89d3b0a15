"""The same calls through the command line, the library, Python, MCP and HTTP."""

import argparse
import itertools
import json
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import harness
import serve
from corpus import Corpus

IN_PYTHON = Path(__file__).resolve().with_name("library_python.py")
Arguments = dict[str, str | bool]
# Makes one call, and returns how many seconds it took.
Caller = Callable[[str, Arguments], float]


def command_line(folder: Path, verb: str, arguments: Arguments) -> float:
    words = [] if verb == "verify" else ["--db", "brain.db"]
    for key, value in arguments.items():
        words += [str(value)] if key in ("path", "query") else [f"--{key}" if value is True else f"--{key}={value}"]
    return harness.run([harness.program("HOTMEM"), verb, *words], folder).seconds


@contextmanager
def dialogue(folder: Path, *command: str) -> Iterator[Callable[[str], str]]:
    """A process that answers each line with one line."""
    pipe, env = subprocess.PIPE, {"HOME": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(line: str) -> str:
            assert process.stdin and process.stdout
            print(line, file=process.stdin, flush=True)
            return str(process.stdout.readline())

        yield ask


@contextmanager
def library(folder: Path, *command: str) -> Iterator[Caller]:
    with dialogue(folder, *command, "brain.db") as ask:
        yield lambda verb, arguments: float(ask(f"{verb} {next(iter(arguments.values()))}"))


@contextmanager
def mcp(folder: Path) -> Iterator[Caller]:
    with dialogue(folder, harness.program("HOTMEM"), "mcp", "--db", "brain.db") as ask:

        def call(verb: str, arguments: Arguments) -> float:
            tool = {"name": {"add": "add_memory", "search": "search_memories"}.get(verb, verb), "arguments": arguments}
            started = time.perf_counter()
            reply = ask(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool}))
            seconds = time.perf_counter() - started
            assert json.loads(reply)["result"]["isError"] is False, reply
            return seconds

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        ask(json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))
        yield call


@contextmanager
def http(folder: Path) -> Iterator[Caller]:
    with serve.server(harness.program("HOTMEM"), folder) as port:
        yield partial(serve.call, port)


def compare(folder: Path, corpus: Corpus, callers: list[Caller], rounds: int) -> None:
    numbers = itertools.count()
    texts = [" ".join(record["fact_text"].split()) for record in itertools.islice(corpus.read(), 100)]
    calls: list[tuple[str, str, Callable[[random.Random], Arguments]]] = [
        ("snapshot", "snapshot", lambda _: {"file": "plain", "package": True}),
        ("verify", "verify", lambda _: {"path": "plain"}),
        ("hydrate again", "hydrate", lambda _: {"file": "plain"}),
        ("search", "search", lambda rng: {"query": " ".join(rng.sample(rng.choice(texts).split(), 4))}),
        ("add", "add", lambda rng: {"fact": f"{rng.choice(texts)} {next(numbers)}", "identifier": "bench"}),
    ]

    def trial(caller: Caller, verb: str, arguments: Callable[[], Arguments]) -> harness.Timing:
        if verb == "snapshot":
            harness.remove(folder / "plain")
        return harness.Timing(caller(verb, arguments()), 0)

    for name, verb, arguments in calls:
        # Each interface draws the same arguments.
        trials = (partial(trial, caller, verb, partial(arguments, random.Random(corpus.seed))) for caller in callers)
        timings = harness.side_by_side(rounds, *trials)
        harness.print_row(f"{name}, {corpus}", *map(str, timings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[10, 100_000, 1_000_000])
    parser.add_argument("--shape", default="facts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    harness.print_header("Call", "Command line", "Library", "Python", "MCP", "HTTP")
    for corpus in (Corpus(records, args.shape, args.seed) for records in args.records):
        with harness.scratch() as folder:
            corpus.place(folder)
            command_line(folder, "hydrate", {"file": "corpus.jsonl"})
            with (
                library(folder, harness.program("LIBRARY")) as rust,
                library(folder, harness.program("WHEEL_PYTHON"), str(IN_PYTHON)) as python,
                mcp(folder) as on_stdio,
                http(folder) as on_socket,
            ):
                compare(folder, corpus, [partial(command_line, folder), rust, python, on_stdio, on_socket], args.rounds)


if __name__ == "__main__":
    main()
