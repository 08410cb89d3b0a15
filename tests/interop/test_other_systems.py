"""The examples that put a package into DuckDB and an S3 bucket, against the real programs on loopback."""

import base64
import contextlib
import json
import os
import random
import socket
import subprocess
import tempfile
import time
import unittest
import zlib
from collections.abc import Iterator
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples/other-systems"
HOTMEM = os.environ["HOTMEM"]
RECORDS = 12_000
SERVICES = ["master", "volume", "filer", "s3"]


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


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

    @contextlib.contextmanager
    def s3(self) -> Iterator[None]:
        """SeaweedFS, as rclone's remote `s3` with the bucket `backups`."""
        names = [f"{service}.port{kind}" for service in SERVICES for kind in ["", ".grpc"]]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        settings = ["-ip=127.0.0.1", "-dir=.", "-s3", "-master.telemetry=false", "-master.peers=none"]
        settings += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.minFreeSpace=0"]
        settings += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        settings += [f"-{name}={port}" for name, port in ports.items()]
        remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}"}
        keys = {"ACCESS_KEY_ID": "example", "SECRET_ACCESS_KEY": "example-secret"}
        self.env |= {f"RCLONE_CONFIG_S3_{name}": value for name, value in (remote | keys).items()}
        env = self.env | {f"AWS_{name}": value for name, value in keys.items()}
        log = self.folder / "weed.log"
        with open(log, "w") as output:
            weed = subprocess.Popen(
                ["weed", "server", *settings], cwd=self.folder, env=env, stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + 120
            while self.call("rclone", "mkdir", "s3:backups", "--retries=1", "--low-level-retries=1").returncode:
                self.assertTrue(weed.poll() is None and time.monotonic() < deadline, log.read_text())
                time.sleep(0.5)
            yield
        finally:
            weed.kill()
            weed.wait()

    def test_duckdb_reads_every_member_of_a_gzip_payload(self) -> None:
        self.ok(HOTMEM, "snapshot", "--db", "brain.db", "--file", "backup", "--package", "--gz")
        self.assertGreater(gzip_members((self.folder / "backup/memories.jsonl.gz").read_bytes()), 10)
        printed = self.ok(EXAMPLES / "duckdb.sh", "brain.db")
        self.assertIn(f"all {RECORDS} records were read", printed)
        self.assertRegex(printed, rf"team-2\W+{RECORDS // 3}\b")

    def test_a_package_streams_to_a_bucket_and_back(self) -> None:
        backup = "s3:backups/brain.tar"
        with self.s3():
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
