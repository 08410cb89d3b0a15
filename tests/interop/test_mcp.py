"""The official Python SDK, and the real Codex and Claude Code, call our MCP server."""

import asyncio
import json
import os
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from clients import ClientTest
from mcp import Client, StdioServerParameters
from peers import OURS, PeerTest

REFERENCE_WITH_MCP = os.environ["REFERENCE_WITH_MCP"]
FACT = "Refunds take eleven days"


def write_export(folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "export.json").write_text(json.dumps({"format": "codex-export-v1", "session": {"id": "s1"}}))
    (folder / "session.jsonl").write_text(
        json.dumps({"id": "e1", "seq": 1, "type": "turn", "role": "user", "text": FACT})
    )


async def reply(client: Client, tool: str, **arguments: Any) -> Any:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    (item,) = result.content
    return json.loads(item.text)


class PythonSdk(PeerTest):
    def drive(self, program: str, script: Callable[[Client], Awaitable[Any]], mode: str = "auto") -> Any:
        """Each program works in a folder of its own."""
        folder = self.folder / ("ours" if program == OURS else "theirs")
        folder.mkdir(exist_ok=True)
        env = {"HOME": str(folder)}
        server = StdioServerParameters(command=program, args=["mcp", "--db", "brain.db"], env=env, cwd=folder)

        async def session() -> Any:
            async with Client(server, mode=mode) as client:
                return await script(client)

        return asyncio.run(session())

    def test_the_nine_tools_take_the_arguments_of_the_reference(self) -> None:
        async def schemas(client: Client) -> dict[str, Any]:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

        ours, theirs = self.drive(OURS, schemas), self.drive(REFERENCE_WITH_MCP, schemas, "legacy")
        self.assertEqual(len(theirs), 9)
        for name, schema in theirs.items():
            self.assertLessEqual(set(schema.get("properties", {})), set(ours[name]["properties"]), name)
            self.assertLessEqual(set(ours[name].get("required", [])), set(schema.get("required", [])), name)

    def test_the_nine_tools_reply_with_the_keys_of_the_reference(self) -> None:
        async def script(client: Client) -> list[Any]:
            search = {"query": "refunds", "top_k": 3, "max_chars": 12}
            prepare = {"source": "export", "output": "handoff", "consent": "I agree", "mode": "archive"}
            return [
                await reply(client, "add_memory", identifier="billing", fact=FACT, importance=0.8, ttl_seconds=999),
                (await reply(client, "search_memories", **search))["memories"][0],
                await reply(client, "search_memories", **search),
                await reply(client, "memory_health"),
                await reply(client, "snapshot"),
                await reply(client, "hydrate", file="swap.jsonl"),
                await reply(client, "handoff_prepare", **prepare),
                await reply(client, "handoff_verify", package="handoff"),
                await reply(client, "handoff_inspect", package="handoff"),
                await reply(client, "handoff_hydrate", package="handoff"),
                await reply(client, "handoff_inspect", package="missing"),
            ]

        same = ["content_hash", "content", "count", "memory_count", "exported", "skipped_dupes", "mode", "valid"]
        write_export(self.folder / "theirs/export")
        theirs = self.drive(REFERENCE_WITH_MCP, script, "legacy")
        for mode in ("auto", "legacy"):
            shutil.rmtree(self.folder / "ours", ignore_errors=True)
            write_export(self.folder / "ours/export")
            for mine, other in zip(self.drive(OURS, script, mode), theirs, strict=True):
                self.assertLessEqual(set(other), set(mine))
                self.assertEqual(
                    [mine[key] for key in same if key in other], [other[key] for key in same if key in other]
                )


class RealClients(ClientTest):
    def use_tools(self, client: str, *arguments: str) -> None:
        self.hotmem("add", "--identifier", "billing/refunds", "--fact", FACT)
        self.hotmem("setup", "--mcp", "--yes")
        decision = {"kind": "decision", "details": {"chosen": "Refund by bank transfer", "rationale": "It is cheap"}}
        calls = [
            ("search_memories", {"query": "How long does a refund take?"}),
            ("add_memory", {"identifier": "billing/fees", "fact": f"Stored by {client}"}),
            ("record_add", decision),
        ]
        steps = [{"calls": [{"name": f"mcp__hotmem__{name}", "input": given}]} for name, given in calls]
        self.session(client, "Look up refunds", [*steps, {"text": "Done."}], *arguments)
        self.assertNotIn(FACT, self.requests()[0])
        self.assertIn(FACT, self.requests()[-1])
        self.assertEqual(self.hotmem("search", "fees")[0]["content"], f"Stored by {client}")
        self.assertEqual([record["status"] for record in self.hotmem("record", "list")], ["proposed"])

    def test_codex(self) -> None:
        self.use_tools("codex", "-c", 'mcp_servers.hotmem.default_tools_approval_mode="approve"')

    def test_claude_code(self) -> None:
        self.use_tools("claude", "--allowedTools", "mcp__hotmem")
