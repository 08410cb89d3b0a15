"""Embedding beside ONNX Runtime, and search by meaning beside Mem0 with its local Qdrant.

usage: benches/run meaning [--records N] [--model NAME] [--only embedding|search|mem0]

Running a model on a million texts takes an hour. So each memory of a large store joins two of about 800 texts, and its
vector is the sum of their real vectors and some noise. Questions go through the real model.
"""

import argparse
import base64
import json
import os
import resource
import sqlite3
import statistics
import subprocess
import sys
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import combinations
from pathlib import Path
from typing import Any

import conversations
import harness
import serve

# These are in the benchmark's own environment, which the type checker does not have.
np, onnxruntime, tokenizers = map(import_module, ["numpy", "onnxruntime", "tokenizers"])
hf_hub_download = import_module("huggingface_hub").hf_hub_download

MINILM, MINILM_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
BATCH = 32
NOISE = 0.012


class Onnx:
    """all-MiniLM-L6-v2 in ONNX Runtime, with the method that Mem0 calls."""

    def __init__(self, file: str, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(hf_hub_download(MINILM_ONNX, f"onnx/{file}"), options)
        self.tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(MINILM_ONNX, "tokenizer.json"))
        self.tokenizer.enable_padding()

    def embed_batch(self, texts: list[str]) -> Any:
        encoded = self.tokenizer.encode_batch(texts)
        ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
        states = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0]
        return unit((states * mask[:, :, None]).sum(1))

    def embed(self, text: str, *_: object) -> Any:
        return self.embed_batch([text])[0].tolist()


def unit(vectors: Any) -> Any:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype("<f4")


def samples(folder: Path) -> tuple[list[str], list[str]]:
    """Short texts without speakers, and questions about them."""
    for source in conversations.SOURCES.glob("*.txt"):
        conversations.convert(source, folder)
    stores = sorted(
        [*folder.glob("*.jsonl"), *Path(harness.program("SHARED"), "data/generated/recall").glob("*.jsonl")]
    )
    texts = [json.loads(line)["fact_text"] for store in stores for line in store.read_text().splitlines()]
    labels = [json.loads(store.with_suffix(".questions.json").read_text())["questions"] for store in stores]
    short = dict.fromkeys(text.split(": ", 1)[-1] for text in texts if len(text) < 250)
    return list(short), [label["question"] for some in labels for label in some][::6]


def embed(folder: Path, db: str, model: str) -> None:
    environment = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    command = [harness.program("HOTMEM"), "embed", "--db", db, "--model", model]
    subprocess.run(command, cwd=folder, env={"HOME": str(folder), **environment}, check=True, stdout=subprocess.DEVNULL)


def load(folder: Path, db: str, records: Iterator[dict[str, Any]]) -> None:
    harness.remove(folder / db)
    with (folder / "input.jsonl").open("w") as out:
        out.writelines(json.dumps(record) + "\n" for record in records)
    harness.run([harness.program("HOTMEM"), "hydrate", "--file", "input.jsonl", "--db", db], folder)
    harness.remove(folder / "input.jsonl")


def load_texts(folder: Path, texts: list[str]) -> None:
    load(folder, "texts.db", ({"identifier": f"m{number}", "fact_text": text} for number, text in enumerate(texts)))


def stored_vectors(db: Path) -> tuple[str, Any]:
    with closing(sqlite3.connect(db)) as connection:
        rows = connection.execute("SELECT embedding_model, embedding FROM memories ORDER BY rowid").fetchall()
    return rows[0][0], np.array([np.frombuffer(blob, "<f4") for _, blob in rows])


def vectors_of(folder: Path, texts: list[str], model: str) -> tuple[str, Any]:
    load_texts(folder, texts)
    embed(folder, "texts.db", model)
    return stored_vectors(folder / "texts.db")


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    yield
    os.sched_setaffinity(0, cores)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_embedding(folder: Path, texts: list[str]) -> None:
    """In CPU time. ONNX Runtime gets batches of like length. Only hotmem's time includes its start and its commits."""
    texts = sorted(texts * 2, key=len)

    def theirs(runtime: Onnx) -> tuple[float, Any]:
        started = time.process_time()
        batches = [runtime.embed_batch(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)]
        return time.process_time() - started, np.concatenate(batches)

    def ours() -> tuple[float, Any]:
        load_texts(folder, texts)
        started = children_seconds()
        harness.run([harness.program("HOTMEM"), "embed", "--db", "texts.db", "--model", MINILM], folder)
        return children_seconds() - started, stored_vectors(folder / "texts.db")[1]

    vectors_of(folder, texts[:1], MINILM)
    with one_core():
        full, small = Onnx("model.onnx", 1), Onnx("model_quantized.onnx", 1)
        rounds = [(theirs(full), theirs(small), ours()) for _ in range(3)]
    harness.print_header(f"{len(texts):,} short texts on one core", "Texts/s", "Least cosine with the first")
    for name, runs in zip(["ONNX Runtime", "ONNX Runtime, 8 bits", "hotmem"], zip(*rounds, strict=True), strict=True):
        rate = len(texts) / statistics.median(seconds for seconds, _ in runs)
        harness.print_row(name, f"{rate:,.0f}", f"{(runs[0][1] * rounds[0][0][1]).sum(1).min():.4f}")


def mixed(texts: list[str], vectors: Any, count: int) -> Iterator[tuple[list[str], Any]]:
    """The same memories on every call, in batches."""
    chance = np.random.default_rng(17)
    for start in range(0, count, 10_000):
        pairs = chance.integers(len(texts), size=(min(10_000, count - start), 2))
        noise = NOISE * chance.standard_normal((len(pairs), vectors.shape[1]), "f")
        yield [f"{texts[first]} {texts[second]}" for first, second in pairs], unit(vectors[pairs].sum(1) + noise)


def write_store(folder: Path, texts: list[str], name: str, vectors: Any, count: int) -> None:
    rows = (row for batch in mixed(texts, vectors, count) for row in zip(*batch, strict=True))
    records = (
        {"id": f"{number:07}", "identifier": f"m{number}", "fact_text": text}
        | {"embedding_model": name, "embedding_b64": base64.b64encode(vector.tobytes()).decode()}
        for number, (text, vector) in enumerate(rows)
    )
    load(folder, "brain.db", records)


def latencies(ask: Callable[[str], object], questions: list[str]) -> list[float]:
    """In milliseconds and sorted. Each question is new to the server, and the first search is not counted."""
    ask("warm up")
    times = []
    for question in questions:
        started = time.perf_counter()
        ask(question)
        times.append((time.perf_counter() - started) * 1000)
    return sorted(times)


def print_latencies(job: str, times: list[float], peak_mb: float | None) -> None:
    peak = f"{peak_mb:.0f}" if peak_mb else ""
    harness.print_row(job, f"{statistics.median(times):.0f} ms", f"{times[len(times) * 95 // 100]:.0f} ms", peak)


def ask_server(port: int, question: str, top_k: int = 5) -> list[str]:
    body, headers = json.dumps({"query": question, "top_k": top_k}).encode(), {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}/v1/search", body, headers)) as reply:
        return [hit["memory_id"] for hit in json.load(reply)["memories"]]


def server_peak_mb() -> float:
    """Of this process's only child."""
    child = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()[-1]
    return int(Path(f"/proc/{child}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def time_search(folder: Path, questions: list[str]) -> None:
    ours = harness.program("HOTMEM")
    for job, reranker in [("server, without reranking", "none"), ("server", "auto")]:
        with serve.server(ours, folder, "--reranker", reranker) as port:
            print_latencies(job, latencies(lambda question: ask_server(port, question), questions), server_peak_mb())
    runs = [harness.run([ours, "search", "--db", "brain.db", question], folder) for question in questions[::4]]
    print_latencies("command line", sorted(run.seconds * 1000 for run in runs), max(run.peak_mb for run in runs))


def check_top_ten(folder: Path, texts: list[str], vectors: Any, questions: list[str], count: int) -> None:
    """With pairs of words that no memory has, the ranking is by the vectors alone."""
    starts = {word[:3] for text in texts for word in "".join(c if c.isalpha() else " " for c in text.lower()).split()}
    words = (word for question in questions for word in question.lower().rstrip("?").split())
    unknown = sorted({word for word in words if word.isalpha() and word[:3] not in starts})
    queries = [" ".join(pair) for pair in combinations(unknown, 2)][:100]
    mean = sum(batch.sum(0, dtype="d") for _, batch in mixed(texts, vectors, count)) / count
    asked = vectors_of(folder, queries, MINILM)[1] - mean
    scores = np.concatenate([unit(batch - mean) @ asked.T.astype("f") for _, batch in mixed(texts, vectors, count)])
    with serve.server(harness.program("HOTMEM"), folder, "--reranker", "none") as port:
        found = [[int(hit) for hit in ask_server(port, query, 10)] for query in queries]
    shares = [
        np.isin(hits, np.argsort(-exact)[:10]).mean() for hits, exact in zip(found, scores.T, strict=True) if hits
    ]
    print(f"\nOf the exact top ten, {np.mean(shares):.1%} were found, for {len(shares)} queries.")


def time_mem0(folder: Path, texts: list[str], vectors: Any, questions: list[str], count: int) -> None:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder / "mem0"))
    # Neither is called: the embedder is replaced, and a search needs no language model.
    unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
    qdrant = {"provider": "qdrant", "config": {"path": str(folder / "qdrant"), "embedding_model_dims": 384}}
    memory = import_module("mem0").Memory.from_config({"llm": unused, "embedder": unused, "vector_store": qdrant})
    memory.embedding_model = Onnx("model.onnx", 0)
    # Only the loading is made quicker by this.
    memory.vector_store.client._client.collections["mem0"].storage.storage.execute("PRAGMA synchronous = OFF")
    for some, batch in mixed(texts, vectors, count):
        payloads = [{"data": text, "user_id": "user"} for text in some]
        memory.vector_store.insert(batch.tolist(), payloads, [str(uuid.uuid4()) for _ in some])

    def ask(question: str) -> None:
        if not memory.search(question, top_k=5, filters={"user_id": "user"}, threshold=0)["results"]:
            sys.exit(f"Mem0 found nothing for {question}")

    print_latencies("Mem0, in its own process", latencies(ask, questions[::4]), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--model", default=MINILM, help="Mem0 and the exact top ten need the default")
    parser.add_argument("--only", nargs="+", default=["embedding", "search", "mem0"])
    args = parser.parse_args()
    with harness.scratch() as folder:
        texts, questions = samples(folder)
        name, vectors = vectors_of(folder, texts, args.model)
        if "search" in args.only:
            harness.aside(write_store, folder, texts, name, vectors, args.records)
        harness.print_header(f"Search in {args.records:,}, {args.model}", "Median", "95th percentile", "Peak MB")
        if "search" in args.only:
            time_search(folder, questions)
        if "mem0" in args.only and args.model == MINILM:
            time_mem0(folder, texts, vectors, questions, args.records)
        if "search" in args.only and args.model == MINILM:
            check_top_ten(folder, texts, vectors, questions, args.records)
        if "embedding" in args.only:
            time_embedding(folder, texts)


if __name__ == "__main__":
    main()
