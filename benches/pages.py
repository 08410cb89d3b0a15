"""`inspect`, `snapshot --redact` and `inspect --html`, and how soon the page can be used in headless Chromium."""

import argparse
import importlib
import shutil
import time
from functools import partial
from pathlib import Path

import harness
from corpus import Corpus
from harness import Timing
from repository import hotmem, typical

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def browse(page_file: Path, rounds: int) -> None:
    """Each step ends when the page has laid out its answer."""
    with importlib.import_module("playwright.sync_api").sync_playwright() as playwright:
        env = {"HOME": str(page_file.parent), "PATH": "/usr/bin:/bin"}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET, env=env)
        times: dict[str, list[Timing]] = {}
        for _ in range(rounds):
            page = browser.new_page()
            search = page.locator("input")
            steps = {
                "open it": partial(page.goto, page_file.as_uri()),
                "first search": partial(search.fill, "e"),
                "next search": partial(search.fill, "e a"),
            }
            for name, step in steps.items():
                started = time.perf_counter()
                step()
                assert page.locator("tbody tr").first.bounding_box()
                times.setdefault(name, []).append(Timing(time.perf_counter() - started, 0))
            page.close()
    for name, timings in times.items():
        harness.print_row(name, str(typical(timings)), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--shape", choices=["facts", "notes", "world"], default="facts")
    args = parser.parse_args()
    with harness.scratch() as folder:
        Corpus(args.records, args.shape, 1).place(folder)
        hotmem(folder, "hydrate --file corpus.jsonl --db brain.db")
        hotmem(folder, "snapshot --db brain.db --file backup --package")
        harness.print_header(f"{args.records:,} `{args.shape}`", "Time", "Peak MB")
        for name, command in {
            "inspect": "inspect backup",
            "snapshot `--redact`": "snapshot --db brain.db --file shared --package --redact",
            "inspect `--html`": "inspect backup --html page.html",
        }.items():
            (timing,) = harness.side_by_side(5, partial(hotmem, folder, command))
            harness.print_row(name, str(timing), f"{timing.peak_mb:.0f}")
        browse(folder / "page.html", 5)


if __name__ == "__main__":
    main()
