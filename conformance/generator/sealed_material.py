"""Signatures and age files, which are random and so are made once, by ssh-keygen and age.

Usage, from the project's root: python3 -m conformance.generator.sealed_material
The signing keys are thrown away. The age identity is kept, and protects nothing.
"""

import base64
import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from .archive_cases import END, member, members
from .formulas import pretty
from .packages import interchange

STORED = Path(__file__).with_suffix(".json")


@cache
def material(name: str) -> bytes:
    return base64.b64decode(json.loads(STORED.read_text())[name])


def make(folder: Path) -> dict[str, bytes]:
    def run(command: str, given: bytes = b"", *more: str) -> bytes:
        words = [*command.split(), *more]
        return subprocess.run(words, input=given, cwd=folder, capture_output=True, check=True).stdout

    def sign(key: str, options: str = "-n hotmem") -> bytes:
        return run(f"ssh-keygen -Y sign -f {key} {options}", pretty(interchange().manifest))

    made = {}
    for key, kind in {"ed25519": "ed25519", "ecdsa": "ecdsa", "rsa": "rsa", "authority": "ed25519"}.items():
        run(f"ssh-keygen -t {kind} -f {key}", b"", "-N", "", "-C", "")
        made[f"{key}.pub"] = (folder / f"{key}.pub").read_bytes().strip()
        made[f"{key}.sig"] = sign(key)
    made["sha256.sig"] = sign("ed25519", "-n hotmem -O hashalg=sha256")
    made["git.sig"] = sign("ed25519", "-n git")
    for name, options in {"certified": "", "expired": "-V 20200101:20200102", "host": "-h"}.items():
        run(f"ssh-keygen -s authority -I test -n alice@example.com {options} ed25519.pub")
        made[f"{name}.sig"] = sign("ed25519-cert.pub")

    made["identity"] = run("age-keygen").splitlines(keepends=True)[-1]
    own, other = (run("age-keygen -y", key).decode() for key in (made["identity"], run("age-keygen")))
    two = b"".join(members(interchange()))
    # Just past the 64 KiB of one chunk, so that all of the package is in the first.
    long = (two + END).ljust(129 * 512, b"\0")
    for name, options, plaintext in [
        ("plain", f"-r {own}", two + END),
        ("armored", f"-a -r {own}", two + END),
        ("shared", f"-r {other} -R ed25519.pub -r {own}", two + END),
        ("foreign", f"-r {other}", two + END),
        ("long", f"-r {own}", long),
        ("escaping", f"-r {own}", two + member("../outside") + END),
        ("endless", f"-r {own}", two),
    ]:
        made[f"{name}.age"] = run(f"age {options}", plaintext)
    return made


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        STORED.write_bytes(
            pretty({name: base64.b64encode(made).decode() for name, made in make(Path(scratch)).items()})
        )
