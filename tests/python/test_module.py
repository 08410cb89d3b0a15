"""The installed wheel. `.ci/checks/97-wheel` runs this outside the checkout, in a cleared environment."""

import ast
import datetime
import importlib.metadata
import json
import math
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import typing
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import Any

import hotmem_rs
from hotmem_rs import HotmemError, RecordReader, RecordWriter, Store, reports

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("hotmem")


class Scratch(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.store = Store(Path("brain.db"))
        self.id = self.store.add("billing", "Pays by card.", namespace="acme", tags=["pay"]).memory_id

    def refused(self, reason: str, call: Any, *arguments: Any, **keywords: Any) -> HotmemError:
        with self.assertRaises(HotmemError) as caught:
            call(*arguments, **keywords)
        self.assertEqual(caught.exception.reason, reason, caught.exception)
        return caught.exception


class Calls(Scratch):
    def test_the_manual_runs(self) -> None:
        self.store.add("billing/refunds", "Refunds take five days.")
        for page in ("README.md", "docs/guide/python.md"):
            blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
            printed = subprocess.check_output([sys.executable, "-c", "\n".join(blocks)], text=True)
            self.assertIn("Refunds take five days.", printed)

    def test_a_report_is_what_the_command_prints(self) -> None:
        hotmem_rs.snapshot(pickle.loads(pickle.dumps(self.store)), Path("backup"), package=True)
        printed = json.loads(subprocess.check_output([COMMAND, "--json", "inspect", "backup"]))
        self.assertEqual(hotmem_rs.inspect("backup").to_dict(), printed)
        self.assertEqual(hotmem_rs.__version__, importlib.metadata.version("hotmem-rs"))

    def test_an_error_has_its_reason_and_leaves_the_target(self) -> None:
        hotmem_rs.snapshot("brain.db", "backup", package=True)
        payload = Path("backup/memories.jsonl")
        payload.write_text(payload.read_text().replace("card", "cash"))
        error = self.refused("digest_mismatch", hotmem_rs.hydrate, "backup", "new.db")
        self.assertEqual(pickle.loads(pickle.dumps(error)).findings, error.findings)
        self.assertFalse(Path("new.db").exists())
        self.refused("not_local", hotmem_rs.hydrate, "backup", "s3://bucket/new.db")
        self.refused("usage", hotmem_rs.hydrate, "backup", "new.db", on_conflict="merge")

    def test_an_argument_never_widens_a_call(self) -> None:
        for wrong in ({"namespace": None}, {"namespace": []}, {"namespaces": "acme"}, {"namespace": b"acme"}):
            for call in (self.store.list, self.store.forget, lambda **given: self.store.search("pays", **given)):
                self.assertRaises(TypeError, call, **wrong)
        self.refused("usage", self.store.forget)
        self.assertRaises(TypeError, self.store.forget, [], namespace="acme")
        self.assertRaises(TypeError, self.store.forget, identifier=None, namespace="acme")
        self.assertEqual(self.store.forget([self.id], namespace="acme", dry_run=True).forgotten, 1)
        self.assertRaises(TypeError, self.store.forget, self.id, dry_run="no")
        self.assertRaises(TypeError, self.store.add, "a", "b", tags="one")
        self.assertEqual(len(self.store.list(namespace="--all")), 0)
        self.assertEqual(len(self.store.list(namespace=["other", "acme"])), 1)

    def test_values_keep_their_types(self) -> None:
        metadata = {"big": 2**80, "keys": [1.0, None], "paid": True, "note": "a=b"}
        id = self.store.add("-x", "--text", metadata=metadata, ttl_seconds=60).memory_id
        (memory,) = self.store.list(metadata={"paid": True, "note": "a=b"}, since=datetime.date(2020, 1, 1))
        self.assertEqual((memory.fact_text, memory.metadata), ("--text", metadata))
        self.store.edit(id, ttl_seconds=math.inf, expected_version=1)
        self.assertIsNone(self.store.list(identifier="-x")[0].ttl_seconds)
        self.refused("version_conflict", self.store.edit, id, fact="late", expected_version=1)

    def test_threads_share_a_store_and_pages_have_each_memory_once(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: self.store.search(self.store.add("n", f"fact {n}").memory_id), range(20)))
        first = self.store.list(limit=15)
        rest = self.store.list(cursor=first.next_cursor)
        self.assertEqual((len({memory.id for memory in [*first, *rest]}), rest.next_cursor), (21, None))

    def test_a_passphrase_encrypts_or_the_call_fails(self) -> None:
        hotmem_rs.snapshot("brain.db", "backup.tar.age", passphrase="open sesame")
        self.assertEqual(hotmem_rs.verify("backup.tar.age", passphrase="open sesame").record_count, 1)
        self.refused("usage", hotmem_rs.snapshot, "brain.db", "plain.tar", passphrase="open sesame")

    def test_a_writer_that_fails_publishes_nothing(self) -> None:
        with self.assertRaises(ZeroDivisionError), RecordWriter("package") as writer:
            writer.add({"identifier": "a", "fact_text": "b"})
            writer.add({"identifier": "a", "fact_text": str(1 / 0)})
        self.assertFalse(Path("package").exists())
        self.refused("usage", writer.add, {"identifier": "a", "fact_text": "b"})
        hotmem_rs.snapshot("brain.db", "backup", package=True)
        with RecordWriter("copy") as writer:
            for record in RecordReader("backup"):
                writer.add(record)
        self.assertEqual(Path("copy/memories.jsonl").read_bytes(), Path("backup/memories.jsonl").read_bytes())

    def test_other_threads_run_and_ctrl_c_stops_a_call(self) -> None:
        # The second writer waits for the first one's lock for as long as it takes.
        with RecordWriter("package"):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            self.assertRaises(KeyboardInterrupt, RecordWriter, "package")


class Stubs(Scratch):
    def check_report(self, report: Any, seen: set[type]) -> None:
        if isinstance(report, list):
            for item in report:
                self.check_report(item, seen)
        elif isinstance(report, reports.Report):
            seen.update(type(report).__mro__)
            hints = set(typing.get_type_hints(type(report))) - {"_nested"}
            self.assertLessEqual(set(vars(report)), hints, type(report))
            for name in hints:
                self.check_report(getattr(report, name), seen)

    def test_each_report_has_the_attributes_that_its_class_declares(self) -> None:
        store, other = self.store, Store("other.db")
        store.add("key", "password=tr0ub4dor-3", namespace="ops")
        made = [hotmem_rs.snapshot("brain.db", "backup"), hotmem_rs.verify("backup"), hotmem_rs.sync("brain.db", "r")]
        made += [hotmem_rs.hydrate("backup", "other.db"), hotmem_rs.inspect("backup", list_sensitive=True)]
        made += [store.edit(self.id, fact="Pays cash."), other.edit(self.id, fact="Pays late.")]
        made += [hotmem_rs.diff("backup", "brain.db"), hotmem_rs.sync("brain.db"), hotmem_rs.sync("other.db", "r")]
        made += [hotmem_rs.sync_status("other.db"), hotmem_rs.sync_log("other.db")]
        made += [hotmem_rs.sync_conflicts("other.db"), hotmem_rs.sync_resolve("other.db", self.id, keep=2)]
        made += [hotmem_rs.export_to("mem0", "brain.db", "m.json"), hotmem_rs.import_from("mem0", "m.json", "m.db")]
        made += [hotmem_rs.backup_create("brain.db", "h"), hotmem_rs.backup_list("h"), hotmem_rs.backup_check("h")]
        made += [hotmem_rs.backup_restore("h", "then.db"), hotmem_rs.backup_prune("h", keep_last=1)]
        made += [store.search("pays"), store.list(), store.add("a", "b"), store.forget(namespace="ops")]
        made += self.refused("not_found", hotmem_rs.verify, "nothing").findings
        seen: set[type] = set()
        self.check_report(made, seen)
        declared = {it for it in vars(reports).values() if isinstance(it, type) and issubclass(it, reports.Report)}
        # That one needs a model.
        self.assertEqual(declared - seen, {reports.EmbedReport})

    def test_the_keywords_of_each_function_are_its_commands_flags(self) -> None:
        stubs = ast.parse(Path(hotmem_rs.__file__).with_suffix(".pyi").read_text())
        functions = [node for node in stubs.body if isinstance(node, ast.FunctionDef)]
        self.assertEqual(
            {it.name for it in functions}, {n for n, it in vars(hotmem_rs).items() if type(it) is type(len)}
        )
        others = {"json", "help", "db", "file", "repo", "from", "to", "target", "exit_code", "tasks", "no_tasks"}
        others |= {"signers", "identity", "sign_key", "encrypt_to", "passphrase", "embedder", "embedder_model_path"}
        for function in functions:
            words = function.name.removesuffix("_from").removesuffix("_to").split("_")
            usage = subprocess.check_output([COMMAND, *words, "-h"], text=True)
            flags = {flag.replace("-", "_") for flag in re.findall(r"^ +(?:-\w, )?--([\w-]+)", usage, re.MULTILINE)}
            positional = {argument.arg for argument in function.args.args}
            keywords = {argument.arg for argument in function.args.kwonlyargs}
            self.assertEqual(keywords - others, flags - others - positional, function.name)
