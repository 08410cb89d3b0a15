"""Checks the vectors and cases against HotMem 0.2.6, and the scores in docs/reference/conformance.md against real runs.

Run by .ci/checks/30-conformance, with the reference's Python and in a scratch folder.
"""

import base64
import json
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx

ROOT = Path(__file__).parents[2]
KIT = ROOT / "conformance"
HOTMEM, REFERENCE = sys.argv[1:]

EMBED = "import sys, hotmem.embed as e; [print(e.pack_embedding(e.embed_text(text)).hex()) for text in sys.argv[1:]]"

# Cases that are no addition to the reference's contract, and that it gets wrong all the same.
CRASHES_ON_README = {"interchange-v1/valid/unlisted-readme", "snapshot-v2/valid/unlisted-readme"}
DROPS_EMPTY_TEXT = {"interchange-v1/valid/empty-text"}


def run(*command: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)


def reference(*arguments: Any) -> str:
    done = run(REFERENCE, *arguments)
    assert done.returncode == 0, done
    return done.stdout


def load(path: Path) -> Any:
    return json.loads(path.read_bytes())


def records(package: str) -> list[bytes]:
    return Path(package, "memories.jsonl").read_bytes().splitlines()


def restore(name: str, lines: list[str]) -> None:
    Path(f"{name}.jsonl").write_bytes("".join(line + "\n" for line in lines).encode())
    reference("hydrate", "--file", f"{name}.jsonl", "--db", f"{name}.db")


def json_vectors() -> None:
    def line(number: int, vector: Any) -> str:
        return f'{{"id":"{number:03}","identifier":"a","fact_text":"{number}","tags":[{vector["input"]}]}}'

    vectors = load(KIT / "vectors/json.json")
    spelled = [vector for vector in vectors if vector["canonical"]]
    restore("json", [line(*pair) for pair in enumerate(spelled)])
    for spelling, flags, colon in (("canonical", ["--package"], ":"), ("spaced", [], ": ")):
        reference("snapshot", "--db", "json.db", "--file", spelling, *flags)
        for written, vector in zip(records(spelling), spelled, strict=True):
            assert f'"tags"{colon}[{vector[spelling]}],'.encode() in written, (vector, written)
    for number, vector in enumerate(vector for vector in vectors if not vector["canonical"]):
        restore(f"bad{number}", [line(0, vector)])
        assert run(REFERENCE, "snapshot", "--db", f"bad{number}.db", "--file", "bad", "--package").returncode, vector


def hash_vectors() -> None:
    """Only the reference's server makes the hash of a file record."""
    Path("f.txt").write_text("hello, world")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = [REFERENCE, "serve", "--host", "127.0.0.1", "--port", str(port), "--db", "served.db"]
    server = subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
        for _ in range(300):
            try:
                client.get("/v1/health")
                break
            except httpx.ConnectError:
                time.sleep(0.1)
        for number, vector in enumerate(load(KIT / "vectors/content-hash.json")):
            record = vector["record"]
            if "source_uri" in record:
                made = client.post("/v1/add", json={**record, "file_uri": record["source_uri"]}).json()
            else:
                restore(f"hash{number}", [json.dumps(record)])
                reference("snapshot", "--db", f"hash{number}.db", "--file", "hashed", "--package")
                made = json.loads(records("hashed")[0])
            assert made.get("content_hash") == vector["content_hash"], (vector, made)
    finally:
        server.kill()
        server.wait()


def set_hash_vectors() -> None:
    """Its hydrate would drop repeated and empty hashes, so the rows go in by SQL."""
    for number, vector in enumerate(load(KIT / "vectors/set-hash.json")):
        restore(f"set{number}", [])
        store = sqlite3.connect(f"set{number}.db")
        store.execute("DROP INDEX idx_memories_content_hash_unique")
        rows = [(str(id), hash) for id, hash in enumerate(vector["hashes"])]
        store.executemany(
            "INSERT INTO memories (id, identifier, fact_text, content_hash) VALUES (?, 'a', 'b', ?)", rows
        )
        store.commit()
        store.close()
        reference("snapshot", "--db", f"set{number}.db", "--file", "set", "--package")
        assert load(Path("set/manifest.json"))["logical_id"] == vector["set_hash"], vector


def embedding_vectors() -> None:
    """Its commands embed no empty text, so this calls its library."""
    vectors = load(KIT / "vectors/embedding.json")
    done = run(sys.executable, "-c", EMBED, *(vector["text"] for vector in vectors))
    assert done.stdout.split() == [base64.b64decode(vector["embedding"]).hex() for vector in vectors], done


def listed_cases() -> dict[str, Any]:
    return {case["name"]: case for case in json.loads(run(HOTMEM, "conformance", "cases", "--json").stdout)}


def valid_cases_restore() -> None:
    def restores(name: str) -> bool:
        package = KIT / "cases" / name / "package"
        manifest = load(package / "manifest.json")
        count = int(manifest.get("record_count", manifest.get("memory_count")))
        done = run(REFERENCE, "hydrate", "--file", package, "--db", name.replace("/", "-") + ".db")
        return f"loaded={count}, skipped_dupes=0, invalid=0" in done.stdout

    names = [
        name
        for name, case in listed_cases().items()
        if name.startswith(("interchange-v1/valid/", "snapshot-v2/valid/")) and not case["addition"]
        # Some of their files are only made by the runner.
        if not name.endswith(("/line-longest", "/overall-order"))
    ]
    with ThreadPoolExecutor(2) as pool:
        failing = {name for name, is_whole in zip(names, pool.map(restores, names), strict=True) if not is_whole}
    assert len(names) > 30 and failing == DROPS_EMPTY_TEXT, failing


def hydration_cases() -> None:
    """It has the same memories afterwards, in the cases whose rules it shares."""
    for name in (
        "defaults",
        "unknown-keys",
        "other-id",
        "within-package",
        "merge",
        "adopt",
        "broken-vector",
        "file-vector",
    ):
        for package in ("before", "package"):
            reference("hydrate", "--file", KIT / "hydration" / name / package, "--db", f"{name}.db")
        reference("snapshot", "--db", f"{name}.db", "--file", "after", "--package")
        for line, wanted in zip(
            records("after"), load(KIT / "hydration" / name / "case.json")["memories"], strict=True
        ):
            assert wanted.items() <= json.loads(line).items(), (name, line)


def suite(name: str, *command: str) -> dict[str, bool]:
    done = run(HOTMEM, "conformance", name, "--json", "--jobs", "2", "--", *command)
    return {result["name"]: result["status"] == "passed" for result in json.loads(done.stdout)["results"]}


def scores() -> None:
    cases = listed_cases()
    export = '"$0" hydrate --file "$1" --db "$2.db" && "$0" snapshot --db "$2.db" --file "$2" --package'
    ours, theirs = (
        {**suite("reader", program, "verify"), **suite("exporter", "sh", "-c", export, program)}
        for program in (HOTMEM, REFERENCE)
    )
    assert all(ours.values())
    refused = {name for name in theirs if "/" in name and cases[name]["expect"] != "invalid" and not theirs[name]}
    assert {name for name in refused if not cases[name]["addition"]} == CRASHES_ON_README, refused

    groups = {
        f"Reader, {kind} cases": [n for n in ours if f"/{kind}/" in n] for kind in ("valid", "warning", "invalid")
    }
    groups["Reader, all"] = [name for name in ours if "/" in name]
    groups["Exporter"] = [name for name in ours if "/" not in name]
    for label in ("Reader, all", "Exporter"):
        groups[f"{label.split(',')[0]}, without additions"] = [n for n in groups[label] if not cases[n]["addition"]]
    table = "".join(
        f"| {label} | {len(names)} | {sum(ours[n] for n in names)} | {sum(theirs[n] for n in names)} |\n"
        for label, names in sorted(groups.items(), key=lambda group: group[0].startswith("Exporter"))
    )
    assert table in (ROOT / "docs/reference/conformance.md").read_text(), (
        f"docs/reference/conformance.md should have:\n{table}"
    )


for check in (
    json_vectors,
    hash_vectors,
    set_hash_vectors,
    embedding_vectors,
    valid_cases_restore,
    hydration_cases,
    scores,
):
    check()
    print(f"ok {check.__name__}", flush=True)
