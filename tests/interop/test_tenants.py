"""A tenant's whole job through the MCP Python SDK on both transports, and through HotMem's Python client."""

import asyncio
import json
import os
import subprocess
import time
import urllib.request
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from peers import OURS, THEIRS, PeerTest
from prometheus_client.parser import text_string_to_metric_families

TOKENS = """
[acme]
token = "acme-token"
namespaces = ["acme"]
access = "write"

[monitor]
token = "monitor-token"
all_namespaces = true
access = "read"
"""

# HotMemClient has no method to edit, page or delete, so those go through its own connection.
CLIENT = """
import json, sys
from hotmem.client import HotMemClient

client = HotMemClient(sys.argv[1])
ids = [client.add("refunds", f"Refund {n} takes five days")["memory_id"] for n in range(5)]
found = client.search("refund", top_k=100)
client._client.patch(f"/v1/memory/{ids[0]}", json={"fact": "Wombats", "expected_version": 1}).raise_for_status()
edited = [client.get_memory(ids[0])["fact_text"], *(hit["memory_id"] for hit in client.search("wombat"))]
paged, cursor = [], ""
while cursor is not None:
    page = client._client.get("/v1/memories", params={"limit": 2, "cursor": cursor}).json()
    paged, cursor = paged + [memory["id"] for memory in page["memories"]], page["next_cursor"]
client._client.delete(f"/v1/memory/{ids[0]}").raise_for_status()
left = [memory["id"] for memory in client.list("refunds")]
print(json.dumps([ids, [hit["memory_id"] for hit in found], edited, paged, left, client.health()["memory_count"]]))
"""

# Reads, searches and writes the store with HotMem's own code.
REFERENCE_ON_STORE = """
import sqlite3
from hotmem.db import MemoryDB
from hotmem.search import search_memories

assert sqlite3.sqlite_version_info < (3, 42), "this check needs an SQLite without FTS5's secure-delete"
store = MemoryDB("brain.db")
print(len(search_memories(store, "refund", top_k=100)))
store.close()
with sqlite3.connect("brain.db") as plain:
    plain.execute("INSERT INTO memories_fts(memories_fts, rank) VALUES ('integrity-check', 1)")
"""


class Tenants(PeerTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "tokens.toml").write_text(TOKENS)
        self.call(OURS, "add --db brain.db --namespace other --identifier refunds --fact Refunds-of-another")

    def serve(self) -> str:
        command = [OURS, "serve", "--json", "--db", "brain.db", "--port", "0", "--tokens", "tokens.toml"]
        server = subprocess.Popen(command, cwd=self.folder, env={"HOME": str(self.folder)}, stdout=subprocess.PIPE)
        self.enterContext(server)
        self.addCleanup(server.terminate)
        assert server.stdout
        return str(json.loads(b"".join([*iter(server.stdout.readline, b"}\n"), b"}"]))["url"])

    async def whole_job(self, client: Client) -> None:
        async def call(tool: str, **arguments: Any) -> Any:
            result = await client.call_tool(tool, arguments)
            self.assertFalse(result.is_error, result)
            self.assertEqual(result.structured_content, json.loads(result.content[0].text))
            return result.structured_content

        tools = (await client.list_tools()).tools
        self.assertLess(len(json.dumps([tool.model_dump(exclude_none=True) for tool in tools])), 8000)
        facts = [f"Refund {n} takes five days" for n in range(5)]
        added = [await call("add_memory", identifier="refunds", fact=fact, metadata={"n": 10**30}) for fact in facts]
        ids = [reply["memory_id"] for reply in added]
        hits = (await call("search_memories", query="refund", top_k=100, include=["metadata"]))["memories"]
        self.assertEqual({hit["memory_id"]: hit["metadata"] for hit in hits}, {id: {"n": 10**30} for id in ids})

        self.assertEqual(
            (await call("edit_memory", memory_id=ids[0], fact="Wombats", expected_version=1))["version"], 2
        )
        stale = await client.call_tool("edit_memory", {"memory_id": ids[0], "fact": "Late", "expected_version": 1})
        self.assertTrue(stale.is_error)
        versions = (await call("memory_versions", memory_id=ids[0]))["versions"]
        self.assertEqual([version["fact_text"] for version in versions], ["Wombats", facts[0]])
        paged, cursor = [], ""
        while cursor is not None:
            page = await call("list_memories", limit=2, cursor=cursor)
            paged, cursor = paged + [memory["id"] for memory in page["memories"]], page["next_cursor"]
        self.assertEqual(paged, ids[::-1])
        for id in ids:
            await call("delete_memory", memory_id=id)
        self.assertEqual((await call("search_memories", query="refund wombats"))["count"], 0)
        self.assertEqual(self.query("brain.db", "SELECT namespace FROM memories"), [{"namespace": "other"}])

    def test_the_sdk_over_stdio(self) -> None:
        arguments, env = ["mcp", "--db", "brain.db", "--namespace", "acme"], {"HOME": str(self.folder)}
        server = StdioServerParameters(command=OURS, args=arguments, env=env, cwd=self.folder)

        async def session(mode: str) -> None:
            async with Client(server, mode=mode) as client:
                await self.whole_job(client)

        for mode in ("auto", "legacy"):
            asyncio.run(session(mode))

    def test_the_sdk_over_streamable_http(self) -> None:
        url = self.serve()

        async def session(mode: str) -> None:
            async with (
                httpx2.AsyncClient(headers={"Authorization": "Bearer acme-token"}, trust_env=False) as http,
                Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
            ):
                await self.whole_job(client)

        for mode in ("auto", "legacy"):
            asyncio.run(session(mode))

    def test_the_python_client_with_a_scoped_token_and_then_the_reference_on_the_store(self) -> None:
        url, python = self.serve(), THEIRS.removesuffix("hotmem") + "python"
        result = self.attempt(python, "-c", CLIENT, url.replace("://", "://hotmem:acme-token@"))
        self.assertEqual(result.returncode, 0, result.stderr)
        ids, found, edited, paged, left, count = json.loads(result.stdout)
        self.assertEqual([sorted(found), edited, paged, left, count], [ids, ["Wombats", ids[0]], ids, ids[1:], 4])

        self.assertTrue(any(time.sleep(0.05) or self.metrics(url)["hotmem_erasure_stage"] == 0 for _ in range(2000)))
        self.assertNotIn(b"ombat", (self.folder / "brain.db").read_bytes())
        result = self.attempt(os.environ["REFERENCE_ON_OLD_SQLITE"], "-c", REFERENCE_ON_STORE)
        self.assertEqual(result.stdout, "5\n", result.stderr)

    def metrics(self, url: str) -> dict[str, float]:
        """As Prometheus's own client library reads them."""
        request = urllib.request.Request(f"{url}/metrics", headers={"Authorization": "Bearer monitor-token"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            families = list(text_string_to_metric_families(reply.read().decode()))
        self.assertEqual({family.type for family in families}, {"counter", "gauge", "histogram"})
        return {sample.name: sample.value for family in families for sample in family.samples}
