"""The calls of `library.rs`, through the Python module."""

import sys
import time
from collections.abc import Callable

import hotmem_rs

store = hotmem_rs.Store(sys.argv[1])
calls: dict[str, Callable[[str], object]] = {
    "snapshot": lambda path: hotmem_rs.snapshot(sys.argv[1], path, package=True),
    "verify": hotmem_rs.verify,
    "hydrate": lambda path: hotmem_rs.hydrate(path, sys.argv[1]),
    "search": store.search,
    "add": lambda fact: store.add("bench", fact),
}
for line in sys.stdin:
    verb, argument = line.rstrip("\n").split(" ", 1)
    started = time.perf_counter()
    calls[verb](argument)
    print(time.perf_counter() - started, flush=True)
