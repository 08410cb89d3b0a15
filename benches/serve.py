"""Adds and searches over HTTP with 16 clients beside HotMem 0.2.6, then search during other work.

usage: benches/run serve [--records N] [--seconds N] [--shape S] [--seed N]

One thread drives every connection, so that the clients take as little of the machine as they can.
"""

import argparse
import json
import random
import selectors
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, cycle, islice
from pathlib import Path

import harness
from corpus import Corpus

CLIENTS = 16


@dataclass
class Tally:
    seconds: float = 0
    errors: int = 0
    latencies: list[float] = field(default_factory=list)

    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def milliseconds(self, share: float) -> str:
        return f"{sorted(self.latencies)[int(share * (len(self.latencies) - 1))] * 1000:.1f} ms"


@dataclass
class Client:
    requests: Iterator[bytes]
    sent: float = 0
    received: bytes = b""

    def has_whole_reply(self) -> bool:
        head, gap, body = self.received.partition(b"\r\n\r\n")
        return bool(gap) and len(body) >= int(head.lower().split(b"content-length:")[1].split(b"\r\n")[0])


def request(route: str, body: object) -> bytes:
    text = json.dumps(body).encode()
    head = f"POST /v1/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(text)}\r\n\r\n".encode() + text


def drive(port: int, streams: list[Iterator[bytes]], is_over: Callable[[], bool]) -> Tally:
    """Each stream has a connection, and sends its next request when the last is answered."""
    tally, started = Tally(), time.perf_counter()
    with selectors.DefaultSelector() as selector:

        def send(connection: socket.socket, client: Client) -> None:
            message = next(client.requests)
            client.sent, client.received = time.perf_counter(), b""
            connection.sendall(message)

        for stream in streams:
            connection, client = socket.create_connection(("127.0.0.1", port)), Client(stream)
            selector.register(connection, selectors.EVENT_READ, (connection, client))
            send(connection, client)
        while selector.get_map():
            for key, _ in selector.select():
                connection, client = key.data
                client.received += connection.recv(1 << 16) or sys.exit("the server closed a connection")
                if not client.has_whole_reply():
                    continue
                tally.latencies.append(time.perf_counter() - client.sent)
                tally.errors += not client.received.startswith(b"HTTP/1.1 200")
                if is_over():
                    selector.unregister(connection)
                    connection.close()
                else:
                    send(connection, client)
    tally.seconds = time.perf_counter() - started
    return tally


def after(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


@contextmanager
def server(program: str, folder: Path, *flags: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    command = [program, "serve", "--db", "brain.db", "--port", str(port), "--host", "127.0.0.1", *flags]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/health"):
                    break
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()


def call(port: int, route: str, body: object) -> float:
    """How long one request took. It must succeed."""
    started, headers = time.perf_counter(), {"Content-Type": "application/json"}
    url = f"http://127.0.0.1:{port}/v1/{route}"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)):
        return time.perf_counter() - started


def workload(corpus: Path, seed: int) -> tuple[Iterator[bytes], Iterator[bytes]]:
    """New facts like those of the corpus, and queries of two to six words from one of its facts."""
    with corpus.open(encoding="utf-8") as lines:
        records = [record for record in map(json.loads, islice(lines, 20_000)) if record.get("fact_text")]
    chance = random.Random(seed)
    words = [record["fact_text"].split() for record in records]
    queries = [" ".join(chance.sample(some, min(len(some), chance.randint(2, 6)))) for some in words]
    adds = (
        request("add", {"identifier": record["identifier"], "fact": f"{record['fact_text']} {number}"})
        for number, record in zip(count(), cycle(records))
    )
    return adds, cycle([request("search", {"query": query}) for query in queries])


def rates(program: str, folder: Path, seconds: float, seed: int) -> dict[str, Tally]:
    folder.mkdir()
    harness.run([harness.program("HOTMEM"), "hydrate", "--file", "../corpus.jsonl", "--db", "brain.db"], folder)
    adds, searches = workload(folder.parent / "corpus.jsonl", seed)
    with server(program, folder) as port:
        jobs = {"search": searches, "add": adds}
        return {job: drive(port, [stream] * CLIENTS, after(seconds)) for job, stream in jobs.items()}


def under_load(folder: Path, seconds: float, seed: int) -> None:
    adds, searches = workload(folder.parent / "corpus.jsonl", seed)
    harness.print_header("16 clients search during", "Which took", "Searches/s", "p50", "p99", "Errors")

    def show(job: str, took: str, tally: Tally) -> None:
        times = [tally.milliseconds(0.5), tally.milliseconds(0.99)]
        harness.print_row(job, took, f"{tally.rate():,.0f}", *times, str(tally.errors))

    with server(harness.program("HOTMEM"), folder) as port, ThreadPoolExecutor() as pool:
        show("nothing", "", drive(port, [searches] * CLIENTS, after(seconds)))
        for job, route, body in [
            ("snapshot", "snapshot", {"path": "plain", "package": True}),
            ("snapshot with gzip", "snapshot", {"path": "packed", "package": True, "gz": True}),
            ("hydrate of known records", "hydrate", {"path": "plain"}),
            ("hydrate of as many new records", "hydrate", {"path": "corpus.jsonl"}),
        ]:
            work = pool.submit(call, port, route, body)
            tally = drive(port, [searches] * CLIENTS, work.done)
            show(job, f"{work.result():.1f} s", tally)
        adding = pool.submit(drive, port, [adds], after(seconds))
        tally = drive(port, [searches] * CLIENTS, adding.done)
        show(f"{adding.result().rate():,.0f} adds/s", "", tally)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--shape", default="facts")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with harness.scratch() as folder:
        Corpus(options.records, options.shape, options.seed).place(folder)
        theirs, ours = (
            rates(harness.program(name), folder / name, options.seconds, options.seed)
            for name in ("REFERENCE", "HOTMEM")
        )
        harness.print_header("Requests/s, 16 clients", "HotMem 0.2.6", "hotmem", "Ratio", "p99, hotmem", "Errors")
        for job, own in ours.items():
            figures = [f"{theirs[job].rate():,.1f}", f"{own.rate():,.0f}", f"{own.rate() / theirs[job].rate():,.1f}x"]
            harness.print_row(job, *figures, own.milliseconds(0.99), f"{theirs[job].errors} and {own.errors}")

        busy = folder / "busy"
        busy.mkdir()
        harness.run([harness.program("HOTMEM"), "hydrate", "--file", "../corpus.jsonl", "--db", "brain.db"], busy)
        shutil.copyfile(Corpus(options.records, options.shape, options.seed, twin=1).path(), busy / "corpus.jsonl")
        under_load(busy, options.seconds, options.seed)


if __name__ == "__main__":
    main()
