"""Our server beside that of HotMem 0.2.6: the same clients, and the same replies."""

import hashlib
import http.client
import json
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from peers import OURS, THEIRS, PeerTest

# Calls every method of HotMemClient or AsyncHotMemClient, and prints what each returned.
CLIENT = """
import asyncio, hashlib, inspect, json, sys, httpx
import hotmem.client

async def main(name, url):
    client, results, called = getattr(hotmem.client, name)(url), [], set()

    async def call(method, *arguments, **options):
        called.add(method)
        try:
            result = getattr(client, method)(*arguments, **options)
            result = await result if inspect.isawaitable(result) else result
        except httpx.HTTPStatusError as error:
            result = {"status": error.response.status_code}
        results.append([method, result.hex() if isinstance(result, bytes) else result])
        return result

    await call("hydrate")
    fact = await call("add", "billing", "Refunds take five days é", importance=0.9, metadata={"k": [1]}, source="s")
    await call("add", "billing", "Invoices go out on Monday", ttl_seconds=3600)
    await call("add", "billing", "Too important", importance=2)
    checksum = hashlib.sha256(b"hello").hexdigest()
    options = dict(byte_offset=4, byte_length=5, source_format="txt", summary="A greeting")
    file = await call("add_file_ref", "doc", "notes.txt", source_checksum=checksum, **options)
    wrong = await call("add_file_ref", "wrong", "notes.txt", source_checksum="0" * 64, byte_length=3)
    empty = await call("add_file_ref", "empty", "notes.txt")
    await call("add_file_ref", "doc", "absent.txt")
    for memory in (fact, file, wrong, empty, {"memory_id": "absent"}):
        await call("get_memory", memory["memory_id"])
        await call("hydrate_memory", memory["memory_id"])
    await call("search", "refunds", top_k=1)
    await call("search", "refunds", top_k=1, max_chars=7)
    await call("list", "billing")
    await call("list", "billing", order="desc", limit=1)
    for name in (None, "backup.jsonl.gz", "v2"):
        await call("snapshot", name)
        await call("hydrate", name)
    await call("health")
    await call("close")
    assert called == {name for name, _ in inspect.getmembers(type(client), callable) if name[0] != "_"}
    print(json.dumps(results))

asyncio.run(main(*sys.argv[1:]))
"""

# The calls that the TypeScript client documents, through the fetch that it is built on.
FETCH = """
const post = (body) => ({method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)});
const calls = [
  ["add", post({identifier: "vendor", fact: "Invoice total $5000", importance: 0.8, ttl_seconds: null, metadata: {}})],
  ["add", post({identifier: "vendor", fact: "Too important", importance: 8})],
  ["search", post({query: "invoice", top_k: 5, max_chars: null})],
  ["snapshot", post({file: null})],
  ["hydrate", post({})],
  ["health"],
];
const results = [];
for (const [route, options] of calls) {
  const reply = await fetch(`${process.argv[1]}/v1/${route}`, options);
  results.push([reply.status, await reply.json()]);
}
console.log(JSON.stringify(results));
"""

# Keys whose values differ from run to run, or are prose. Only their types are compared.
VARYING = {
    *("id", "memory_id", "event_id", "handoff_id", "package_id", "created_at", "updated_at", "occurred_at"),
    *("trace_ms", "uptime_s", "score", "message", "detail", "warnings", "entries", "scheme"),
}
# docs/reference/http.md lists these.
LEFT_OUT_KEYS = {"embedding_b64", "read_ms", "redact_ms", "bound_ms", "brief_ms", "write_ms", "total_ms"}
LEFT_OUT_ROUTES = ("/v1/vector-index", "/v1/bundles", "/v1/discover", "/v1/hygiene")


class Http(PeerTest):
    def serve(self, program: str, name: str, **env: str) -> int:
        """Starts a server on a free port, with the folder `name` as its mount, and returns the port."""
        home = self.folder / name
        (home / "export").mkdir(parents=True, exist_ok=True)
        (home / "notes.txt").write_text("say hello world")
        (home / "export/export.json").write_text(json.dumps({"format": "codex-export-v1", "session": {"id": "s1"}}))
        turn = {"id": "e1", "seq": 1, "type": "turn", "role": "user", "text": "Fix the cart"}
        (home / "export/session.jsonl").write_text(json.dumps(turn) + "\n")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command, quiet = [program, "serve", "--mount", str(home), "--port", str(port)], subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=home, env={"HOME": str(home), **env}, stdout=quiet, stderr=quiet)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        for _ in range(600):
            self.assertIsNone(process.poll())
            with socket.socket() as attempt:
                if attempt.connect_ex(("127.0.0.1", port)) == 0:
                    return port
            time.sleep(0.05)
        self.fail(f"{program} did not start")

    def ask(self, port: int, path: str, body: Any = None) -> list[Any]:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        self.addCleanup(connection.close)
        text = None if body is None else json.dumps(body)
        connection.request("GET" if body is None else "POST", f"/v1/{path}", text, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        self.assertTrue(reply.getheader("X-HotMem-Trace-Id"))
        return [reply.status, json.loads(reply.read())]

    def assert_covers(self, ours: Any, theirs: Any, place: str) -> None:
        """Ours has all that theirs has, and may have more keys."""
        if isinstance(theirs, dict):
            for key in theirs.keys() - LEFT_OUT_KEYS:
                self.assertIn(key, ours, place)
                if key in VARYING:
                    self.assertIs(type(ours[key]), type(theirs[key]), f"{place}.{key}")
                else:
                    self.assert_covers(ours[key], theirs[key], f"{place}.{key}")
        elif isinstance(theirs, list):
            self.assertEqual(len(ours), len(theirs), place)
            for index, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
                self.assert_covers(mine, other, f"{place}[{index}]")
        else:
            self.assertEqual(ours.replace("/ours", "/theirs") if isinstance(ours, str) else ours, theirs, place)

    def run_client(self, name: str, url: str) -> Any:
        result = self.attempt(Path(THEIRS).with_name("python"), "-c", CLIENT, name, url)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def test_its_clients_get_the_same_from_both_servers(self) -> None:
        for name in ("HotMemClient", "AsyncHotMemClient"):
            theirs = self.run_client(name, f"http://127.0.0.1:{self.serve(THEIRS, f'{name}/theirs')}")
            ours = self.run_client(name, f"http://127.0.0.1:{self.serve(OURS, f'{name}/ours')}")
            self.assertIn(["hydrate_memory", b"hello".hex()], ours)
            self.assert_covers(ours, theirs, name)

    def test_its_client_can_carry_a_token_in_the_url(self) -> None:
        port = self.serve(OURS, "ours", HOTMEM_TOKEN="open-sesame")
        self.assertEqual(self.ask(port, "health")[0], 401)
        results = self.run_client("HotMemClient", f"http://hotmem:open-sesame@127.0.0.1:{port}")
        self.assertEqual(dict(results)["health"]["memory_count"], 5)

    def test_fetch_in_node_gets_the_same_from_both_servers(self) -> None:
        urls = (f"http://127.0.0.1:{self.serve(*server)}" for server in ((OURS, "ours"), (THEIRS, "theirs")))
        node = (shutil.which("node") or "node", "--input-type=module", "-e", FETCH)
        ours, theirs = (json.loads(self.attempt(*node, url).stdout) for url in urls)
        self.assertEqual([status for status, _ in ours], [200, 422, 200, 200, 200, 200])
        self.assert_covers(ours, theirs, "fetch")

    def test_an_empty_chat_turn_is_stored_alike_and_its_package_is_read(self) -> None:
        hashes = []
        for program, name in ((OURS, "ours"), (THEIRS, "theirs")):
            port = self.serve(program, name)
            self.ask(port, "add", {"identifier": "chat", "fact": "Is it raining?"})
            hashes.append(self.ask(port, "add", {"identifier": "chat", "fact": ""})[1]["content_hash"])
        self.assertEqual(hashes[0], hashes[1])
        self.call(OURS, "snapshot --db ours/hotmem.sqlite --file package --package")
        self.call(THEIRS, "verify package")
        self.call(THEIRS, "hydrate --db back.db --file package")
        self.assertIn({"fact_text": "Is it raining?"}, self.query("back.db", "SELECT fact_text FROM memories"))

    def tour(self, program: str, name: str) -> list[Any]:
        """The replies of the routes that the clients do not call."""
        port, home, replies = self.serve(program, name), self.folder / name, []

        def ask(path: str, body: Any = None) -> Any:
            replies.append((f"{path} {body}", self.ask(port, path, body)))
            return replies[-1][1][1]

        reference = {"identifier": "doc", "file_uri": "notes.txt", "byte_offset": 0, "byte_length": 3}
        fact = ask("add", {"identifier": "a", "fact": "Refunds take five days", "metadata": {"k": 1}})["memory_id"]
        file = ask("add", {**reference, "source_checksum": hashlib.sha256(b"say").hexdigest(), "summary": "s"})
        ids = [fact, file["memory_id"], ask("add", {**reference, "source_checksum": "00"})["memory_id"], "absent"]
        for bad in ({}, {"identifier": "a"}, {**reference, "fact": "x"}, {**reference, "file_uri": "s3://a/b"}):
            ask("add", bad)
        for profile in ("agent", "compact", "audit", "full", "other"):
            ask("memory/hydrate-batch", {"memory_ids": ids, "profile": profile})
            ask(f"memory/{ids[2]}/hydrate", {"profile": profile, "verify": False})
        for state in ("PROMOTED", "READY", "READY"):
            ask(f"memory/{fact}/promote", {"to_state": state, "reason": "r", "actor": "me"})
        for memory in (fact, "absent"):
            ask(f"memory/{memory}/candidate", {"reason": "r"})
        for query in ("states", "candidates", "candidates?state=HOT", "by-state?state=HOT", "by-state"):
            ask(f"promotion/{query}")
        for query in ("files", "files?identifier=x", "memories?identifier=a&limit=0", "absent", "add"):
            ask(query)
        ask("snapshot", {"path": "package", "package": True, "gz": True})
        ask("hydrate", {"path": "package"})
        for more in ({"consent": " "}, {"mode": "x"}, {"session": "other"}, {"source": "absent"}, {}):
            ask("handoff/prepare", {"source": "export", "output": str(home / "out"), "consent": "yes", **more})
        for step in ("verify", "hydrate", "hydrate"):
            ask(f"handoff/{step}", {"package": "out"})
        for query in ("", "limit=2&order=desc", "after_seq=1&before_seq=4", "until=2001-01-01", "limit=0", "order=x"):
            ask(f"events?{query}")
        for route, key, damaged in (
            ("hydrate", "path", "package/memories.jsonl.gz"),
            ("handoff/verify", "package", "out/session.jsonl"),
        ):
            (home / damaged).write_text("cut")
            del ask(route, {key: damaged.split("/")[0]})["expected"]
        return replies

    def test_the_other_routes_answer_alike(self) -> None:
        for (_, ours), (place, theirs) in zip(self.tour(OURS, "ours"), self.tour(THEIRS, "theirs"), strict=True):
            self.assert_covers(ours, theirs, place)

    def test_every_route_and_argument_is_served_or_listed_as_left_out(self) -> None:
        def arguments(program: str) -> set[tuple[str, str, str]]:
            document, found = json.loads(self.call(program, "openapi")), set()
            for path, methods in document["paths"].items():
                for method, operation in methods.items():
                    names = ["", *(parameter["name"] for parameter in operation.get("parameters", []))]
                    for title, schema in document["components"]["schemas"].items():
                        names += (
                            schema["properties"] if f'/{title}"' in json.dumps(operation.get("requestBody")) else []
                        )
                    found |= {(path, method, name) for name in names if not path.startswith(LEFT_OUT_ROUTES)}
            return found

        theirs = arguments(THEIRS)
        self.assertIn(("/v1/add", "post", "byte_offset"), theirs)
        self.assertEqual(theirs - arguments(OURS), set())

    def test_each_command_line_talks_to_the_other_server_and_store(self) -> None:
        for server, client, name in ((OURS, THEIRS, "ours"), (THEIRS, OURS, "theirs")):
            port = self.serve(server, name)
            memory = self.ask(port, "add", {"identifier": "a", "fact": "Refunds take five days"})[1]["memory_id"]
            self.ask(port, f"memory/{memory}/candidate", {})
            status = f"Status: ok\nMemory Count: 1\nDb Path: {self.folder / name}/hotmem.sqlite\nUptime S: "
            self.assertIn(status, self.call(client, f"status --port {port}"))
            found = self.call(client, f"search refunds --url http://127.0.0.1:{port}")
            self.assertRegex(found, r"^1\. \[0\.\d+\] a: Refunds take five days\n$")

            db = f"--db {name}/hotmem.sqlite"
            self.assertIn(
                f"{memory}: READY (updated 20", self.call(client, f"promote {db} --memory-id {memory} --to READY")
            )
            self.assertEqual(self.call(client, f"candidates {db}"), f"{memory}\ta\tREADY\n")
            self.assertEqual(self.ask(port, "add", {"identifier": "a", "fact": "After the other program"})[0], 200)
            events = [event["event_type"] for event in self.ask(port, "events")[1]["events"]]
            self.assertEqual(events, ["memory.created", "memory.candidate", "memory.promotion", "memory.created"])
            self.assertEqual(self.ask(port, "search", {"query": "program"})[1]["memories"][0]["identifier"], "a")
