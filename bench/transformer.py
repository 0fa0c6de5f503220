"""A pretrained transformer in three precisions, on padded sentences, beside a Python loop.

Targets: each ratio within 5% of the loop's, and each cosine within 0.005 of NumPy's.
"""

import json
import logging
import re
from pathlib import Path

import numpy as np
import onnx

from bench import turns
from bench.harness import infermeter

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
RUNTIMES = ("onnxruntime", "openvino")
LENGTH = 32
SENTENCES = (
    "The cat sat on the mat.",
    "The speed of a small board depends on heat far more than people expect.",
    "Hello",
    "Trains to the north were late again this morning, and nobody at the station could say why.",
)


def fetch(name: str, repository: str = REPOSITORY) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, name))


def four_bit(model: str) -> str:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.disable(logging.INFO)
    quantiser = MatMulNBitsQuantizer(onnx.load(model), block_size=32, is_symmetric=True)
    quantiser.process()
    onnx.save(quantiser.model.model, "model_q4.onnx")
    return "model_q4.onnx"


def padded_sentences() -> turns.Feed:
    """Each of their words is one token of this vocabulary."""
    vocabulary = json.loads(Path(fetch("tokenizer.json")).read_text())["model"]["vocab"]
    ids = np.zeros((len(SENTENCES), LENGTH), np.int64)
    for row, sentence in zip(ids, SENTENCES, strict=True):
        tokens = ["[CLS]", *re.findall(r"\w+|\S", sentence.lower()), "[SEP]"]
        row[: len(tokens)] = [vocabulary[token] for token in tokens]
    mask = (ids > 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def cosine(ours: np.ndarray, theirs: np.ndarray, mask: np.ndarray) -> float:
    """The mean over the sentences, on the positions that are not padding."""
    pairs = [
        (a[kept > 0].ravel(), b[kept > 0].ravel())
        for a, b, kept in zip(ours, theirs, mask, strict=True)
    ]
    return float(np.mean([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs]))


def series(models: list[str], feed: turns.Feed, sizes: str) -> bool:
    inputs = [word for name in feed for word in ("--input", f"{name}={name}.npy")]
    flags = ("--runtime", ",".join(RUNTIMES), "--sizes", sizes, "--budget", "8s", *inputs)
    records = infermeter("compare", *models, *flags)
    calls = [
        turns.CALLS[runtime](model, feed, sizes == "fixed")
        for model in models
        for runtime in RUNTIMES
    ]
    outputs = [call().copy() for call in calls]
    rounds = turns.rounds_of(calls, 25)
    met = True
    for side, record in enumerate(records[1:], 1):
        versus = record["versus_baseline"]
        expected = turns.ratio(rounds, side, versus["index"])
        holds = abs(versus["ratio"] / expected - 1) <= 0.05
        line = f"{sizes}, {record['model']['name']}, {record['runtime']['name']}:"
        line += f" ratio {versus['ratio']:.3f}, the loop's {expected:.3f}"
        if side >= len(RUNTIMES):
            own = record["similarity"]["cosine"]
            numpys = cosine(outputs[side], outputs[versus["index"]], feed["attention_mask"])
            holds = holds and abs(own - numpys) <= 0.005
            line += f"; cosine {own:.5f}, NumPy's {numpys:.5f}"
        print(line + ("" if holds else "  MISSED"), flush=True)
        met = met and holds
    return met


def measure() -> bool:
    full = fetch("onnx/model.onnx")
    models = [full, fetch("onnx/model_quantized.onnx"), four_bit(full)]
    feed = padded_sentences()
    for name, values in feed.items():
        np.save(f"{name}.npy", values)
    met = [series(models, feed, sizes) for sizes in ("open", "fixed")]
    return all(met)
