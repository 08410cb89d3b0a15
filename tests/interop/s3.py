"""SeaweedFS's S3 server on loopback, with dummy credentials, and a proxy in front of it that fails on purpose."""

import contextlib
import http.client
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SERVICES = ["master", "volume", "filer", "s3"]
KEYS = {"ACCESS_KEY_ID": "example", "SECRET_ACCESS_KEY": "example-secret"}
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def server(folder: Path, env: dict[str, str]) -> Iterator[dict[str, str]]:
    """It has the bucket `backups`. Gives the variables that lead hotmem there, and rclone's remote `s3`."""
    names = [f"{service}.port{kind}" for service in SERVICES for kind in ["", ".grpc"]]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    settings = ["-ip=127.0.0.1", "-dir=.", "-s3", "-master.telemetry=false", "-master.peers=none"]
    settings += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.minFreeSpace=0"]
    settings += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    settings += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    remote = KEYS | {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": endpoint}
    variables = {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()}
    variables |= {f"AWS_{name}": value for name, value in (KEYS | {"ENDPOINT_URL": endpoint}).items()}
    env, log = env | variables, folder / "weed.log"
    with open(log, "w") as output:
        weed = subprocess.Popen(["weed", "server", *settings], cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        make_bucket = ["rclone", "mkdir", "s3:backups", "--retries=1", "--low-level-retries=1"]
        while subprocess.run(make_bucket, env=env, capture_output=True, check=False).returncode:
            assert weed.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield variables
    finally:
        weed.kill()
        weed.wait()


@contextlib.contextmanager
def proxy(endpoint: str, choose: Callable[[str, str], str]) -> Iterator[str]:
    """Gives its own endpoint. `choose` gets a request's method and path, and returns one of:

    `pass`; `503`; `drop`, which hangs up before the server hears of it; `lose`, which hangs up after the server has
    done it; `cut`, which sends half of the reply; and `delay`, which waits for 3 seconds before it hangs up.
    """

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = choose(self.command, self.path)
            if fault == "503":
                return self.reply(503, [("Content-Length", str(len(SLOW_DOWN)))], SLOW_DOWN)
            if fault in ("drop", "delay"):
                return time.sleep(3 * (fault == "delay"))
            with contextlib.closing(http.client.HTTPConnection(endpoint.removeprefix("http://"))) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                answer = upstream.getresponse()
                content = answer.read()
            if fault != "lose":
                headers = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
                if not answer.getheader("Content-Length"):
                    headers.append(("Content-Length", str(len(content))))
                self.reply(answer.status, headers, content[: len(content) // 2] if fault == "cut" else content)

        def reply(self, status: int, headers: list[tuple[str, str]], content: bytes) -> None:
            with contextlib.suppress(ConnectionError):
                self.send_response_only(status)
                for name, value in headers:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content * (self.command != "HEAD"))

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
