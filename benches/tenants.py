"""A mixed load from 16 clients on many tenants, then a kill; and what a delete costs and leaves.

usage: benches/run tenants [--records N] [--namespaces N] [--seconds N] [--seed N]

Each request is that of a random tenant, with its own token. One thread drives every connection, and sends a client's
next request when its last is answered. The run fails on any error, and on any acknowledged change that the kill lost.
"""

import argparse
import json
import mmap
import random
import selectors
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import harness
from corpus import Corpus
from serve import CLIENTS, Client, Tally

MIX = {"search": 60, "add": 20, "list": 8, "get": 6, "edit": 4, "delete": 2}
# How many memories of each tenant the clients know from the start.
KNOWN = 50
OWNER = "owner"


@dataclass
class Call:
    job: str
    message: bytes
    # Gets the reply once it has come.
    done: Callable[[Any], None] = lambda _: None


def message(tenant: str, method: str, path: str, body: object = None) -> bytes:
    text = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {tenant}-token\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n".encode() + text


@dataclass
class Tenants:
    chance: random.Random
    names: list[str] = field(default_factory=list)
    # For each tenant, the id and text of the memories that no request is about right now.
    idle: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    # What the server has acknowledged: each id's text, or None once it is deleted.
    acknowledged: dict[str, str | None] = field(default_factory=dict)
    # The ids of the changes that have had no reply.
    open: set[str] = field(default_factory=set)
    numbers: Iterator[int] = field(default_factory=count)

    def fill(self, folder: Path, corpus: Corpus, namespaces: int) -> None:
        with (folder / "corpus.jsonl").open("w", encoding="utf-8") as out:
            for record in corpus.read():
                tenant = record["namespace"] = f"tenant-{self.chance.randrange(namespaces)}"
                if len(self.idle[tenant]) < KNOWN:
                    record["fact_text"] += f" {self.mark()}"
                    self.idle[tenant].append((record["id"], record["fact_text"]))
                out.write(json.dumps(record) + "\n")
        reaches = {name: f'namespaces = ["{name}"]' for name in self.idle} | {OWNER: "all_namespaces = true"}
        entries = (f'[{name}]\ntoken = "{name}-token"\n{reach}\naccess = "write"\n' for name, reach in reaches.items())
        (folder / "tokens.toml").write_text("".join(entries))
        harness.run([harness.program("HOTMEM"), "hydrate", "--file", "corpus.jsonl", "--db", "brain.db"], folder)
        (folder / "corpus.jsonl").unlink()
        self.names = list(self.idle)

    def mark(self) -> str:
        """A word that no other text has. Its end is unique too, since the index shares the starts of words."""
        return f"zq{next(self.numbers):07}{self.chance.getrandbits(40):010x}qz"

    def call(self, job: str) -> Call:
        tenant = self.chance.choice(self.names)
        idle = self.idle[tenant]
        at = self.chance.randrange(len(idle))
        id, text = idle[at]
        words = text.split()[:-1]
        new = " ".join([*self.chance.sample(words, len(words)), self.mark()])

        def keep(id: str) -> None:
            self.open.discard(id)
            self.acknowledged[id] = None if job == "delete" else new
            if job != "delete":
                idle.append((id, new))

        def check_owner(reply: Any) -> None:
            if any(memory["namespace"] != tenant for memory in reply["memories"]):
                sys.exit(f"{tenant} got another's memory")

        if job == "search":
            query = " ".join(self.chance.sample(words, self.chance.randint(2, 6)))
            return Call(job, message(tenant, "POST", "/v1/search", {"query": query}), check_owner)
        if job == "list":
            return Call(job, message(tenant, "GET", "/v1/memories?order=desc&limit=20"), check_owner)
        if job == "add":
            memory = {"identifier": "/".join(words[:2]), "fact": new}
            return Call(job, message(tenant, "POST", "/v1/add", memory), lambda reply: keep(reply["memory_id"]))
        del idle[at]
        if job == "get":
            return Call(job, message(tenant, "GET", f"/v1/memory/{id}"), lambda _: idle.append((id, text)))
        self.open.add(id)
        method, body = ("PATCH", {"fact": new}) if job == "edit" else ("DELETE", None)
        return Call(job, message(tenant, method, f"/v1/memory/{id}", body), lambda _: keep(id))

    def mixed(self) -> Call:
        return self.call(self.chance.choices(list(MIX), list(MIX.values()))[0])

    def lost(self, db: Path) -> int:
        with closing(sqlite3.connect(db)) as store:

            def text(id: str) -> str | None:
                return next(
                    (row[0] for row in store.execute("SELECT fact_text FROM memories WHERE id = ?", [id])), None
                )

            return sum(text(id) != known for id, known in self.acknowledged.items() if id not in self.open)


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def megabytes(self) -> int:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) // 1024

    def erasure_stage(self) -> int:
        headers = {"Authorization": f"Bearer {OWNER}-token"}
        with urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{self.port}/metrics", None, headers)
        ) as r:
            return int(r.read().split(b"\nhotmem_erasure_stage ")[1][:1])

    def drive(self, clients: int, next_call: Callable[[], Call], is_over: Callable[[], bool]) -> dict[str, Tally]:
        """It ends with requests still on their way."""
        tallies, started = defaultdict[str, Tally](Tally), time.perf_counter()
        with selectors.DefaultSelector() as selector:
            calls: dict[socket.socket, tuple[Call, Client]] = {}

            def send(connection: socket.socket) -> None:
                call = next_call()
                calls[connection] = call, Client(iter([]), time.perf_counter())
                connection.sendall(call.message)

            for _ in range(clients):
                connection = socket.create_connection(("127.0.0.1", self.port))
                selector.register(connection, selectors.EVENT_READ, connection)
                send(connection)
            while not is_over():
                for key, _ in selector.select():
                    call, client = calls[key.data]
                    client.received += key.data.recv(1 << 16) or sys.exit("the server closed a connection")
                    if client.has_whole_reply():
                        tallies[call.job].latencies.append(time.perf_counter() - client.sent)
                        if not client.received.startswith(b"HTTP/1.1 200"):
                            sys.exit(f"{call.job}: {client.received!r}")
                        call.done(json.loads(client.received.partition(b"\r\n\r\n")[2]))
                        send(key.data)
        for connection in calls:
            connection.close()
        for tally in tallies.values():
            tally.seconds = time.perf_counter() - started
        return tallies


@contextmanager
def served(folder: Path) -> Iterator[Server]:
    """The server is killed at the end."""
    flags = ["--db", "brain.db", "--port", "0", "--tokens", "tokens.toml", "--access-log", "access.log"]
    command = [harness.program("HOTMEM"), "serve", *flags]
    with subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Server(process, int(process.stdout.readline().split(b",")[0].rsplit(b":", 1)[1]))
        finally:
            process.kill()


def show(job: str, tally: Tally) -> None:
    times = [tally.milliseconds(share) for share in (0.5, 0.99, 1)]
    harness.print_row(job, f"{len(tally.latencies):,}", f"{tally.rate():,.0f}", *times)


def marks_in_files(folder: Path, marks: list[str]) -> int:
    found: set[str] = set()
    for path in folder.glob("brain.db*"):
        if path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                at, ends = 0, set()
                while (at := data.find(b"qz", at) + 1) > 0:
                    ends.add(data[at - 11 : at + 1])
            found |= {mark for mark in marks if mark[-12:].encode() in ends}
    return len(found)


def deletes(folder: Path, tenants: Tenants, number: int = 500) -> None:
    """One client deletes, and then adds until the server has swept."""
    marks = {id: text.split()[-1] for idle in tenants.idle.values() for id, text in idle}
    with served(folder) as server:
        harness.print_header("One client", "Requests", "Per second", "p50", "p99", "Longest")
        show(
            "delete",
            server.drive(1, lambda: tenants.call("delete"), lambda: len(tenants.acknowledged) >= number)["delete"],
        )
        gone, started, polls = [marks[id] for id in tenants.acknowledged], time.perf_counter(), count(1)
        adds = server.drive(
            1, lambda: tenants.call("add"), lambda: next(polls) % 1000 == 0 and server.erasure_stage() < 2
        )
        show("add, during the sweep", adds["add"])
        swept = time.perf_counter() - started
        left = marks_in_files(folder, gone)
        print(f"\nSwept after {swept:.0f} s. Of {len(gone)} deleted texts, {left} were in the files.")
        while server.erasure_stage() > 0:
            time.sleep(1)
        quiet = time.perf_counter() - started - swept
        print(f"Rewritten after {quiet:.0f} s more without a write. Then {marks_in_files(folder, gone)} were.")


def load(folder: Path, tenants: Tenants, seconds: float) -> None:
    with served(folder) as server:
        sizes, started = list[int](), time.perf_counter()

        def is_over() -> bool:
            if time.perf_counter() - started > (len(sizes) + 1) * seconds / 10:
                sizes.append(server.megabytes())
            return len(sizes) == 10

        tallies = server.drive(CLIENTS, tenants.mixed, is_over)
    harness.print_header(f"{CLIENTS} clients", "Requests", "Per second", "p50", "p99", "Longest")
    for job in MIX:
        show(job, tallies[job])
    print(f"\nMB in memory after each tenth of the run: {', '.join(map(str, sizes))}")
    lost = tenants.lost(folder / "brain.db")
    print(f"After the kill, {lost} of {len(tenants.acknowledged):,} acknowledged changes were lost.")
    harness.run([harness.program("HOTMEM"), "inspect", "brain.db"], folder)
    if lost:
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--namespaces", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with harness.scratch() as folder:
        tenants = Tenants(random.Random(options.seed))
        tenants.fill(folder, Corpus(options.records, seed=options.seed), options.namespaces)
        deletes(folder, tenants)
        load(folder, tenants, options.seconds)


if __name__ == "__main__":
    main()
