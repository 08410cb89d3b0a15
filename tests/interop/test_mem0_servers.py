"""Mem0 writes to a real PostgreSQL and to Qdrant's client. A dump of each imports as what Mem0 itself returns."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from peers import OURS, PeerTest

POSTGRES = Path(os.environ["POSTGRES"])
MANUAL = Path(__file__).parents[2] / "docs/reference/import-sources.md"
USERS = ["ann", "bob"]
TEXTS = ["Likes tea", 'Two\nlines, a "quote" and C:\\new', "住在東京 🍵", "Tab\there | and a bar", "Likes tea"]


class Mem0Servers(PeerTest):
    def mem0(self, provider: str, config: dict[str, Any]) -> Any:
        os.environ.update(HOME=str(self.folder), MEM0_TELEMETRY="False", MEM0_DIR=str(self.folder / "mem0"))
        unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
        store = {"provider": provider, "config": {"embedding_model_dims": 10, **config}}
        history = str(self.folder / "history.db")
        memory = import_module("mem0").Memory.from_config(
            {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": history}
        )
        memory.embedding_model = import_module("mem0.embeddings.mock").MockEmbeddings()
        metadata = {"big": 2**60 + 1, "nested": {"list": [1, "two"]}}
        added = [
            memory.add(text, user_id=user, agent_id="helper", metadata=metadata, infer=False)["results"][0]["id"]
            for user in USERS
            for text in TEXTS
        ]
        for text in ["Likes coffee", "Likes juice"]:
            memory.update(added[0], text)
        memory.delete(added[-1])
        return memory

    def assert_imports_as(self, memory: Any, dump: str) -> None:
        self.call(OURS, f"import --from mem0 --db history.db --vector-store {dump} --target t.db --prune")
        items = [item for user in USERS for item in memory.get_all(filters={"user_id": user})["results"]]
        self.assertEqual(len(items), len(USERS) * len(TEXTS) - 1)

        def ours(row: dict[str, Any]) -> list[Any]:
            origin = json.loads(row["provenance_json"])["origin"]
            versions = json.loads(self.call(OURS, f"--json versions --db t.db {row['id']}"))
            texts = [version["fact_text"] for version in reversed(versions)]
            return [origin["id"], row["namespace"], origin["agent_id"], json.loads(row["metadata_json"]), texts]

        def theirs(item: dict[str, Any]) -> list[Any]:
            earlier = [event["old_memory"] for event in memory.history(item["id"]) if event["event"] == "UPDATE"]
            return [item["id"], item["user_id"], item["agent_id"], item["metadata"], [*earlier, item["memory"]]]

        self.assert_same(sorted(map(ours, self.rows("t.db"))), sorted(map(theirs, items)))

    def start_postgres(self) -> str:
        """Returns the URL of a server that listens only on a socket in its own folder."""
        home = self.enterContext(tempfile.TemporaryDirectory())
        # PostgreSQL does not run as root.
        user = "nobody" if os.getuid() == 0 else None
        if user:
            shutil.chown(home, user)

        def run(program: str, *arguments: str) -> None:
            command = [POSTGRES / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=home, env={"HOME": home}, user=user, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "--username", "mem0", "--encoding", "UTF8", "--no-sync")
        run("pg_ctl", "--log", "log", "--options", f"-c listen_addresses='' -k {home}", "start")
        self.addCleanup(run, "pg_ctl", "--mode", "immediate", "stop")
        return f"postgresql://mem0@/postgres?host={home}"

    def test_the_manuals_dump_of_a_pgvector_table(self) -> None:
        url = self.start_postgres()
        memory = self.mem0("pgvector", {"connection_string": url})
        self.addCleanup(memory.vector_store.connection_pool.close)
        [command] = re.findall(r"```bash\n(psql .*?)```", MANUAL.read_text(), re.DOTALL)
        dumped = self.attempt("/bin/sh", "-ec", command, PATH=str(POSTGRES), DATABASE_URL=url)
        self.assertEqual(dumped.returncode, 0, dumped.stderr)
        self.assert_imports_as(memory, "points.jsonl")

        copy = "COPY (SELECT row_to_json(mem0) FROM mem0 WHERE payload->>'data' NOT LIKE '%\"%') TO STDOUT"
        (self.folder / "copy.jsonl").write_text(self.attempt(POSTGRES / "psql", url, "-XAtc", copy).stdout)
        refused = self.attempt(OURS, *"import --from mem0 --db copy.jsonl --target copy.db".split())
        self.assertIn("backslashes are doubled", refused.stderr)

    def test_qdrants_points_in_the_shape_of_its_rest_api(self) -> None:
        memory = self.mem0("qdrant", {"path": str(self.folder / "elsewhere")})
        client, models = memory.vector_store.client, import_module("qdrant_client.http.models")
        self.addCleanup(client.close)
        points, offset = client.scroll("mem0", limit=1_000_000, with_payload=True)
        result = models.ScrollResult(points=points, next_page_offset=offset).model_dump(mode="json")
        (self.folder / "points.json").write_text(json.dumps({"result": result, "status": "ok"}))
        self.assert_imports_as(memory, "points.json")
