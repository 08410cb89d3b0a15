"""The examples that put a package into DuckDB and an S3 bucket, against the real programs on loopback."""

import base64
import json
import os
import random
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

import s3

EXAMPLES = Path(__file__).parents[2] / "examples/other-systems"
HOTMEM = os.environ["HOTMEM"]
RECORDS = 12_000


def gzip_members(packed: bytes) -> int:
    count = 0
    while packed:
        member = zlib.decompressobj(wbits=31)
        member.decompress(packed)
        count, packed = count + 1, member.unused_data
    return count


class OtherSystems(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        scratch = str(self.folder)
        self.env = {
            "HOME": scratch,
            "TMPDIR": scratch,
            "HOTMEM": HOTMEM,
            "PATH": os.environ["TOOLS"] + ":/usr/bin:/bin",
        }
        noise = random.Random(10)
        with open(self.folder / "brain.jsonl", "w") as file:
            for number in range(RECORDS):
                text = base64.b64encode(noise.randbytes(600)).decode()
                record = {"identifier": f"n/{number}", "fact_text": text, "namespace": f"team-{number % 3}"}
                print(json.dumps(record), file=file)
        self.ok(HOTMEM, "hydrate", "--file", "brain.jsonl", "--db", "brain.db")

    def call(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=180)

    def ok(self, *command: str | Path) -> str:
        done = self.call(*command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_duckdb_reads_every_member_of_a_gzip_payload(self) -> None:
        self.ok(HOTMEM, "snapshot", "--db", "brain.db", "--file", "backup", "--package", "--gz")
        self.assertGreater(gzip_members((self.folder / "backup/memories.jsonl.gz").read_bytes()), 10)
        printed = self.ok(EXAMPLES / "duckdb.sh", "brain.db")
        self.assertIn(f"all {RECORDS} records were read", printed)
        self.assertRegex(printed, rf"team-2\W+{RECORDS // 3}\b")

    def test_a_package_streams_to_a_bucket_and_back(self) -> None:
        backup = "s3:backups/brain.tar"
        with s3.server(self.folder, self.env) as variables:
            self.env |= variables
            self.assertIn(f"loaded={RECORDS},", self.ok(EXAMPLES / "bucket.sh", "brain.db", backup))
            size = json.loads(self.ok("rclone", "size", "--json", backup))["bytes"]
            self.assertGreater(size, 5 << 20, "it must take a multipart upload")

            # A failed snapshot leaves the last backup, and a broken download leaves no store.
            self.assertNotEqual(self.call(EXAMPLES / "bucket.sh", "missing.db", backup).returncode, 0)
            self.ok("sh", "-c", f'rclone cat {backup} | "$HOTMEM" verify -')
            cut = self.call(
                "sh", "-c", f'rclone cat --head {size // 2} {backup} | "$HOTMEM" hydrate --json --file - --db cut.db'
            )
            self.assertEqual(json.loads(cut.stdout)["error"]["reason"], "corrupt_archive")
            self.assertFalse((self.folder / "cut.db").exists())

            # A backup of the wrong store does not take the last one away.
            self.ok("sh", "-c", '"$HOTMEM" add --db wrong.db --identifier only --fact one')
            self.ok(EXAMPLES / "bucket.sh", "wrong.db", backup)
            kept = json.loads(self.ok("rclone", "lsjson", "--include", "*.before-*", "s3:backups"))
            self.assertEqual([each["Size"] for each in kept], [size])
