"""maturin's build backend, with the `hotmem` binary added to the wheel.

maturin builds either a module or a binary. A Python script in the binary's place would slow down every agent's hook.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]

SCRIPTS = Path(__file__).parent / "data" / "scripts"
Settings = Mapping[str, Any] | None


def build_binary(profile: str) -> Path:
    # With the whole workspace, dependencies get the features that the module needs too, and are built once.
    build = ["cargo", "build", "--locked", "--workspace", "--bin", "hotmem", "--profile", profile]
    printed = subprocess.check_output([*build, "--message-format", "json-render-diagnostics"])
    messages = [json.loads(line) for line in printed.splitlines()]
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def prepare() -> None:
    os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
    shutil.rmtree(SCRIPTS, ignore_errors=True)
    SCRIPTS.mkdir(parents=True)


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    """The setting `profile` names Cargo's profile."""
    profile = (config_settings or {}).get("profile", "release")
    prepare()
    shutil.copy(build_binary(profile), SCRIPTS)
    arguments = [*maturin.get_maturin_pep517_args(config_settings), "--profile", profile]
    return str(maturin.build_wheel(wheel_directory, {"maturin.build-args": arguments}, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    prepare()
    return str(maturin.build_sdist(sdist_directory, config_settings))
