"""Times whole processes, ours and the reference's in turn, and prints a Markdown table."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# A trial that has used this many seconds is not repeated.
PATIENCE = 3


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        if self.seconds < 1:
            return f"{self.seconds * 1000:.{int(self.seconds < 0.01)}f} ms"
        return f"{self.seconds:.{1 + (self.seconds < 10)}f} s"


def program(variable: str) -> str:
    """HOTMEM or REFERENCE, as benches/run exports them."""
    return os.environ.get(variable) or sys.exit(f"{variable} is not set: start this through benches/run")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hotmem-bench-") as folder:
        yield Path(folder)


def aside(work: Callable[..., None], *arguments: object) -> None:
    """Works in another process. A child's peak memory starts at its parent's, so this one must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, *arguments).result()


def remove(*paths: Path) -> None:
    """Removes files or folders, and the sidecar files of a store."""
    for path in paths:
        shutil.rmtree(path, ignore_errors=True)
        for suffix in ("", "-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)


def run(command: Command, home: Path, expect: str = "") -> Timing:
    """Runs one process in a cleared environment. It must succeed and print `expect`."""
    os.sync()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=home, env={"HOME": str(home)}, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        printed = out.read().decode()
        if process.returncode or expect not in printed:
            sys.exit(f"{command} failed:\n{printed}\n{errors.read().decode()[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def side_by_side(rounds: int, *trials: Callable[[], Timing]) -> list[Timing]:
    """Runs the trials in turn, and gives each one's median time and highest peak."""
    results: list[list[Timing]] = [[] for _ in trials]
    for _ in range(rounds):
        for trial, runs in zip(trials, results, strict=True):
            if sum(timing.seconds for timing in runs) < PATIENCE:
                runs.append(trial())
    return [Timing(statistics.median(t.seconds for t in runs), max(t.peak_mb for t in runs)) for runs in results]


def ratio(theirs: Timing, ours: Timing) -> str:
    return f"{theirs.seconds / ours.seconds:.1f}x"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---|" + "--:|" * (len(names) - 1))


def print_comparison_header(peer: str = "HotMem 0.2.6") -> None:
    print_header("Job", peer, "hotmem", "Ratio", f"Peak MB, {peer}", "Peak MB, hotmem")


def print_comparison(job: str, theirs: Timing, ours: Timing) -> None:
    print_row(job, str(theirs), str(ours), ratio(theirs, ours), f"{theirs.peak_mb:.0f}", f"{ours.peak_mb:.0f}")
