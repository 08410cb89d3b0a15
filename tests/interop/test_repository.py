"""Repositories and packages in a real S3 server, also behind a failing proxy, and their files under stock tools."""

import base64
import contextlib
import hashlib
import json
import os
import random
import subprocess
import tempfile
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import s3
from peers import OURS, PeerTest

PATH = {"PATH": os.environ["TOOLS"] + ":/usr/bin:/bin"}
FAULTS = ["503", "drop", "lose", "cut", "delay"]


class Bucket(PeerTest):
    @classmethod
    def setUpClass(cls) -> None:
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.variables = cls.enterClassContext(s3.server(Path(folder), PATH | {"HOME": folder, "TMPDIR": folder}))

    def setUp(self) -> None:
        super().setUp()
        self.env = PATH | self.variables | {"HOME": str(self.folder)}
        self.remote, self.url = (f"s3:{slashes}backups/{self._testMethodName}" for slashes in ("", "//"))
        self.shell('ssh-keygen -q -t ed25519 -N "" -f key && echo "nightly $(cat key.pub)" >signers')
        self.shell("age-keygen -o identity && age-keygen -y identity >recipient")

    def shell(self, script: str) -> str:
        done = self.attempt("bash", "-euo", "pipefail", "-c", script, **self.env)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def run_json(self, arguments: str) -> Any:
        return json.loads(self.attempt(OURS, "--json", *arguments.split(), **self.env).stdout)

    def ok(self, arguments: str) -> Any:
        return json.loads(self.call(OURS, f"--json {arguments}", **self.env))

    def reason(self, arguments: str) -> str:
        return self.run_json(arguments)["error"]["reason"]

    def backup(self, verb: str, flags: str = "") -> Any:
        return self.ok(f"backup {verb} --repo {self.url} {flags}")

    def fill(self, count: int, noise_bytes: int = 9) -> None:
        noise = random.Random(count)
        texts = (base64.b64encode(noise.randbytes(noise_bytes)).decode() for _ in range(count))
        lines = (json.dumps({"identifier": f"n/{number}", "fact_text": text}) for number, text in enumerate(texts))
        (self.folder / "seed.jsonl").write_text("\n".join(lines))
        self.ok("hydrate --file seed.jsonl --db brain.db")

    def night(self, day: int, flags: str = "") -> Any:
        self.ok(f"add --db brain.db --identifier day --fact news-of-day-{day}")
        return self.backup("create", f"--db brain.db --time 2026-01-{day:02}T02:00Z {flags}")

    def assert_restores(self, rows: list[Any], flags: str = "") -> None:
        (self.folder / "restored.db").unlink(missing_ok=True)
        self.backup("restore", f"--db restored.db --identity identity {flags}")
        self.assert_same(self.rows("restored.db"), rows)

    @contextlib.contextmanager
    def behind(self, choose: Callable[[str, str], str]) -> Iterator[None]:
        with s3.proxy(self.variables["AWS_ENDPOINT_URL"], choose) as endpoint:
            self.env |= {"AWS_ENDPOINT_URL": endpoint, "HOTMEM_BUCKET_TIMEOUT": "2s"}
            yield

    def test_the_nightly_job_and_a_drill(self) -> None:
        self.fill(20)
        self.assertEqual(self.reason(f"backup create --db brain.db --repo {self.url}"), "encryption_required")
        self.assertEqual(self.shell(f"rclone lsf -R {self.remote}"), "")
        self.night(1, "--encrypt-to recipient --sign-key key")
        second, then = self.night(2), self.rows("brain.db")
        self.assertEqual((second["added"], second["encrypted"], second["signed"]), (1, True, True))
        self.night(3, "--new-base")
        self.assert_restores(then, "--at 2026-01-02 --signers signers")
        self.assertEqual(self.ok(f"diff {self.url}@2026-01-02 {self.url} --identity identity")["counts"]["added"], 1)
        self.assertIn("news-of-day-3", str(self.ok(f"search news --db {self.url} --identity identity")))
        self.assertEqual(self.backup("check")["unopened"], 3)

        self.ok("forget --db brain.db --identifier n/7")
        self.assertEqual(self.backup("prune", "--forgotten --identity identity")["erased"], 1)
        self.assert_restores([row for row in then if row["identifier"] != "n/7"], "--at 2026-01-02 --revive")
        self.assertEqual(len(self.backup("prune", "--keep-last 1")["removed"]), 2)
        self.assertTrue(self.backup("check", "--identity identity --signers signers --max-age 1h")["valid"])
        self.assert_restores(self.rows("brain.db"))

    def test_stock_tools_open_every_file(self) -> None:
        self.fill(3)
        made = [self.night(1, "--encrypt-to recipient --sign-key key"), self.night(2)]
        self.shell(f"rclone copy {self.remote} copy")
        for backup, payload in zip(made, ["memories", "operations"], strict=True):
            digest = hashlib.sha256((self.folder / "copy" / backup["file"]).read_bytes()).hexdigest()
            self.assertEqual(digest[:16], backup["id"])
            text = self.shell(
                f"mkdir {payload} && cd {payload}\n"
                f"age -d -i ../identity ../copy/{backup['file']} | tar -xf -\n"
                "ssh-keygen -Y verify -f ../signers -I nightly -n hotmem -s manifest.json.sig <manifest.json\n"
                f"gzip -dc {payload}.jsonl.gz"
            )
            self.assertIn(f"news-of-day-{backup['record_count'] - 3}", text)
        self.ok("backup restore --repo copy --db copied.db --identity identity --signers signers")
        self.assert_same(self.rows("copied.db"), self.rows("brain.db"))

    def test_a_package_at_a_url(self) -> None:
        self.fill(20)
        url = f"{self.url}/a+b&c=%20#é.tar.age"
        self.ok(f"snapshot --db brain.db --file {url} --gz --encrypt-to recipient")
        self.assertEqual(self.shell(f"rclone lsf {self.remote}"), "a+b&c=%20#é.tar.age\n")
        for verb in ("verify", "inspect"):
            self.assertEqual(self.ok(f"{verb} {url} --identity identity")["record_count"], 20)
        self.ok(f"hydrate --file {url} --db restored.db --identity identity")
        self.assert_same(self.rows("restored.db"), self.rows("brain.db"))

        self.ok("add --db wrong.db --identifier only --fact one")
        refusal = self.run_json(f"snapshot --db wrong.db --file {url} --gz --encrypt-to recipient")["error"]
        self.assertEqual((refusal["reason"], refusal["file"]), ("worse_backup", url))
        self.assertEqual(self.reason(f"verify {self.url}/nothing.tar"), "not_found")

    def test_a_refusal_names_its_cause(self) -> None:
        self.fill(1)
        create = "backup create --db brain.db --encrypt-to recipient --repo"
        self.assertEqual(self.reason(f"{create} s3://no-such-bucket/repo"), "bucket_failed")
        self.assertEqual(self.reason(f"backup list --repo {self.url}"), "not_a_repository")
        self.env["AWS_SECRET_ACCESS_KEY"] = "a-wrong-secret"
        refusal = self.run_json(f"{create} {self.url}")["error"]
        self.assertEqual(refusal["reason"], "no_credentials")
        self.assertNotIn("a-wrong-secret", str(refusal))

    def test_a_listing_goes_on_past_its_first_page(self) -> None:
        self.fill(1)
        made = self.night(1, "--allow-unencrypted")
        (self.folder / "hidden").mkdir()
        for number in range(1010):
            (self.folder / f"hidden/{number}").write_text("x")
        self.shell(f"rclone copy --transfers 16 --no-check-dest hidden {self.remote}/.earlier")
        paths: list[str] = []
        with self.behind(lambda _, path: paths.append(path) or "pass"):
            self.assertEqual([backup["id"] for backup in self.backup("list")["stores"][0]["backups"]], [made["id"]])
        self.assertTrue(any("continuation-token" in path for path in paths), paths)

    def test_every_job_ends_well_although_a_third_of_the_requests_fail(self) -> None:
        self.fill(20)
        dice, seen = random.Random(19), Counter[str]()

        def choose(_method: str, _path: str) -> str:
            fault = dice.choice(FAULTS + FAULTS[:-1]) if dice.random() < 1 / 3 else "pass"
            seen[fault] += 1
            return fault

        with self.behind(choose):
            self.night(1, "--encrypt-to recipient")
            self.night(2)
            then = self.rows("brain.db")
            self.night(3, "--new-base")
            self.assert_restores(then, "--at 2026-01-02")
            self.ok("forget --db brain.db --identifier n/7")
            self.assertEqual(self.backup("prune", "--forgotten --keep-last 1 --identity identity")["erased"], 1)
            self.assertTrue(self.backup("check", "--identity identity")["valid"])
            self.assert_restores(self.rows("brain.db"))
        self.assertEqual(set(seen), {"pass", *FAULTS})

    def test_a_large_file_goes_in_parts_and_each_kind_of_request_is_repeated(self) -> None:
        self.fill(90, noise_bytes=200_000)
        asked = Counter[tuple[str, str]]()

        def choose(method: str, path: str) -> str:
            kind = method, path.partition("?")[2].partition("=")[0]
            asked[kind] += 1
            return {1: "503", 2: "drop", 3: "lose"}.get(asked[kind], "cut" if asked[kind] == 8 else "pass")

        with self.behind(choose):
            self.env["HOTMEM_BUCKET_TIMEOUT"] = "1m"
            self.assertGreater(self.night(1, "--encrypt-to recipient")["bytes"], 16 << 20)
            self.assert_restores(self.rows("brain.db"))
        self.assertGreaterEqual(asked["PUT", "partNumber"], 3 + 3, asked)

    def test_a_prune_that_is_killed_after_any_write_harms_no_backup(self) -> None:
        self.fill(20)
        self.night(1, "--encrypt-to recipient")
        self.night(2, "--new-base")
        then = [row for row in self.rows("brain.db") if row["identifier"] != "n/7"]
        self.ok("forget --db brain.db --identifier n/7")
        self.night(3)
        flags, original = "--forgotten --keep-daily 2 --identity identity", self.url
        writes_left, process = 0, None

        def choose(method: str, _path: str) -> str:
            nonlocal writes_left
            writes_left -= method in ("PUT", "DELETE")
            if process and writes_left == 0:
                process.kill()
            return "pass"

        with self.behind(choose):
            for writes in range(1, 30):
                self.shell(f"rclone copy {self.remote} {self.remote}-{writes}")
                self.url, writes_left = f"{original}-{writes}", writes
                arguments = [OURS, "backup", "prune", "--repo", self.url, *flags.split()]
                process = subprocess.Popen(arguments, cwd=self.folder, env=self.env, stdout=subprocess.DEVNULL)
                code, process = process.wait(), None
                self.assertTrue(self.backup("check", "--identity identity")["valid"])
                self.assert_restores(then, "--at 2026-01-02")
                self.assertEqual(len(self.backup("prune", flags)["kept"]), 2)
                self.assert_restores(then, "--at 2026-01-02 --revive")
                self.assert_restores(self.rows("brain.db"))
                if code == 0:
                    break
        self.assertEqual((code, writes), (0, 6), "one backup is deleted, and two are written anew and then deleted")

    def test_a_service_that_stays_down_fails_the_run_and_changes_nothing(self) -> None:
        self.fill(5)
        down = False
        with self.behind(lambda method, _: "503" if down and method == "PUT" else "pass"):
            self.night(1, "--encrypt-to recipient")
            self.ok("add --db brain.db --identifier late --fact unsaved")
            down, rows = True, self.rows("brain.db")
            overwrite = f"backup restore --db brain.db --repo {self.url} --overwrite --identity identity"
            self.assertEqual(self.reason(overwrite), "bucket_failed")
            self.assert_same(self.rows("brain.db"), rows)
            down = False
            self.assertEqual(self.night(2)["added"], 2)


if __name__ == "__main__":
    unittest.main()
