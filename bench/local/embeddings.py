"""Compares the CPU time of `local`'s embeddings with ONNX Runtime's, on the same model and texts.

The texts are Banking77's test set (PolyAI, CC BY 4.0), alone and joined into passages. `local` is timed as a
whole command, with its start, journal and output. ONNX Runtime is timed only while it splits and embeds, on one
thread: in batches of like length, at the best of a few sizes, and then a text at a time.
It exits with 1 if `local` takes over 1.5 times as much either way, or if a cosine is under 0.999.
It needs `onnxruntime`, `huggingface_hub` and `tokenizers<1`.
"""

import csv
import importlib
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from product import TOOLS, Product, arguments
from tokenizers import Tokenizer

Vectors = NDArray[np.float64]
MODEL = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256
PASSAGES = 150
BOUND = 1.5
LEAST_COSINE = 0.999


class Onnx:
    def __init__(self) -> None:
        runtime = importlib.import_module("onnxruntime")
        cache = TOOLS / "huggingface/hub"
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = runtime.InferenceSession(
            hf_hub_download(MODEL, "onnx/model.onnx", cache_dir=cache), options
        )
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", cache_dir=cache))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)

    def embed(self, texts: list[str], batch_size: int) -> tuple[float, Vectors]:
        began = time.process_time()
        tokens = [self.tokens(text) for text in texts]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        vectors = np.zeros((len(texts), 384))
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            ids = np.array([tokens[at] + [0] * (len(tokens[batch[-1]]) - len(tokens[at])) for at in batch])
            mask = (ids > 0).astype(np.int64)
            given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            states = self.session.run(None, given)[0]
            vectors[batch] = (mask[:, None, :].astype(np.float32) @ states)[:, 0]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return time.process_time() - began, vectors


def passages(texts: list[str], onnx: Onnx) -> list[str]:
    joined = [texts[0]]
    for text in texts[1:]:
        if len(onnx.tokens(f"{joined[-1]} {text}")) <= LONGEST:
            joined[-1] += f" {text}"
        else:
            joined.append(text)
    return joined[:PASSAGES]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def local(binary: Path, texts: list[str], is_batch: bool) -> tuple[float, Vectors]:
    product = Product(binary)
    files = {
        "mcp.json": json.dumps({"embedding_model": "local"}),
        "texts.json": json.dumps([{"text": text} for text in texts]),
        "all.rhai": 'llm.embed(parse_json(fs.read("texts.json")).map(|row| row.text))',
        "one.rhai": "llm.embed([input.text])[0]",
        "download.rhai": 'llm.embed("a")',
    }
    for name, text in files.items():
        (product.folder / name).write_text(text)
    product.value("download.rhai")
    began = children_seconds()
    if is_batch:
        lines = product.run("batch", "one.rhai", "texts.json").stdout.splitlines()
        vectors = [json.loads(line)["value"] for line in lines]
    else:
        vectors = product.value("all.rhai", "--allow", "read=.")
    return children_seconds() - began, np.array(vectors)


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--banking77", type=Path, required=True, help="banking_data/test.csv")
    options = parser.parse_args()
    with options.banking77.open(encoding="utf-8", newline="") as file:
        short = [row["text"] for row in csv.DictReader(file)]
    onnx, has_failed = Onnx(), False
    for name, texts, sizes in [("queries", short, (1, 16, 64)), ("passages", passages(short, onnx), (1, 4))]:
        timed = [onnx.embed(texts, size) for size in sizes]
        (singly, expected), batched = timed[0], min(seconds for seconds, _ in timed)
        print(
            f"{len(texts)} {name} of {sum(len(onnx.tokens(text)) for text in texts) / len(texts):.0f} tokens"
        )
        for way, is_batch, theirs in [("all in one call", False, batched), ("a call a row", True, singly)]:
            ours, found = local(options.binary, texts, is_batch)
            cosine = (found * expected).sum(axis=1).min()
            times = f"local {ours:.1f} s, ONNX Runtime {theirs:.1f} s, ratio {ours / theirs:.2f}"
            print(f"  {way}: {times}; least cosine {cosine:.7f}", flush=True)
            has_failed |= ours > BOUND * theirs or cosine < LEAST_COSINE
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
