"""The real models against their references, and stores with a model beside HotMem 0.2.6."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from model2vec import StaticModel
from peers import OURS, SHARED, THEIRS, PeerTest
from tokenizers import Tokenizer

FACTS = SHARED / "data/generated/recall/customer-account.jsonl"
ONNX = "Xenova/all-MiniLM-L6-v2"
# The reference with its `semantic` extra, which is in the environment of these tests.
SEMANTIC = str(Path(sys.executable).with_name("hotmem"))
HUB = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "HOTMEM_MODELS"))}


class Meaning(PeerTest):
    def ours(self, arguments: str) -> dict:
        return json.loads(self.call(OURS, f"--json {arguments}", **HUB))

    def best(self, db: str, question: str) -> str:
        result = self.attempt(OURS, "--json", "search", question, "--db", db, **HUB)
        return json.loads(result.stdout)[0]["content"]

    def vectors(self, db: str) -> dict[str, np.ndarray]:
        return {row["fact_text"]: np.frombuffer(row["embedding"], "<f4") for row in self.rows(db)}

    def test_vectors_are_those_of_onnx_runtime(self) -> None:
        self.ours(f"hydrate --file {FACTS} --db s.db")
        self.ours("embed --db s.db --model all-MiniLM-L6-v2 --reranker none")
        session = onnxruntime.InferenceSession(hf_hub_download(ONNX, "onnx/model.onnx"))
        tokenizer = Tokenizer.from_file(hf_hub_download(ONNX, "tokenizer.json"))
        tokenizer.no_padding()
        for text, ours in self.vectors("s.db").items():
            ids = np.array([tokenizer.encode(text).ids])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            theirs = session.run(None, inputs)[0][0].mean(0)
            self.assertGreater(ours @ theirs / np.linalg.norm(theirs), 0.99, text)

    def test_the_multilingual_model_finds_across_languages(self) -> None:
        texts = ["The dog sleeps in the garden.", "Invoices are due on Friday.", "Der Zug fährt um acht Uhr ab."]
        for text in texts:
            self.attempt(OURS, "add", "--db", "s.db", "--identifier", "note", "--fact", text)
        self.ours("embed --db s.db --model paraphrase-multilingual-MiniLM-L12-v2")
        questions = ["¿Dónde duerme el perro?", "請求書の支払期限はいつですか", "When does the train leave?"]
        self.assertEqual([self.best("s.db", question) for question in questions], texts)

    def test_a_store_works_after_the_reference_has_used_it(self) -> None:
        self.ours("add --db s.db --identifier pets --fact Dogs-are-welcome-in-the-office")
        self.ours("add --db s.db --identifier long --fact " + "Parking-is-free-for-visitors." * 50)
        self.ours("embed --db s.db")
        (self.folder / "more.jsonl").write_text('{"identifier": "food", "fact_text": "Lunch is served at noon."}\n')
        self.call(THEIRS, "hydrate --file more.jsonl --db s.db")
        self.assertIn("Dogs", self.call(THEIRS, "search dogs --db s.db --json"))
        self.assertIn("Dogs", self.best("s.db", "May I bring my puppy to work?"))
        self.assertIn("Lunch", self.best("s.db", "lunch"))
        self.assertEqual(self.ours("embed --db s.db")["embedded"], 1)
        self.assertIn("Lunch", self.best("s.db", "When can I eat?"))

        self.ours("snapshot --db s.db --file ours --package")
        self.call(THEIRS, "verify ours")
        self.assertIn("loaded=3", self.call(THEIRS, "hydrate --file ours --db theirs.db"))
        self.call(THEIRS, "snapshot --db s.db --file theirs --package")
        self.assertEqual(self.ours("hydrate --file theirs --db restored.db")["embedding_reused"], 3)
        self.assertIn("Dogs", self.best("restored.db", "May I bring my puppy to work?"))

    def test_a_model2vec_folder_gives_the_vectors_of_the_reference(self) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(ONNX, "tokenizer.json"))
        tokenizer.no_padding()
        chance, tokens = np.random.default_rng(17), tokenizer.get_vocab_size()
        plain = {"vectors": chance.standard_normal((tokens, 48), "f")}
        clustered = {
            "vectors": chance.standard_normal((500, 48), "f").astype("float16"),
            "token_mapping": chance.integers(500, size=tokens),
            "weights": chance.random(tokens),
        }
        for name, tables in {"plain": plain, "clustered": clustered}.items():
            StaticModel(tokenizer=tokenizer, normalize=True, **tables).save_pretrained(self.folder / name)
            (self.folder / name / "hotmem-model.json").write_text(json.dumps({"model": name, "revision": "1"}))
            flags = f"--file {FACTS} --embedder local-semantic --embedder-model-path {name}"
            self.call(SEMANTIC, f"hydrate {flags} --db theirs-{name}.db")
            self.ours(f"hydrate {flags} --db ours-{name}.db")
            theirs = self.vectors(f"theirs-{name}.db")
            for text, ours in self.vectors(f"ours-{name}.db").items():
                self.assertGreater(ours @ theirs[text], 0.999, text)
            self.assertEqual(self.ours(f"embed --db theirs-{name}.db --model {name}")["reused"], len(theirs))
