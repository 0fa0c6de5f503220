"""Whether `compare --layers` finds the layers that changed, and only those."""

import logging
import re
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import onnx

from bench import named_models
from bench.harness import Record, infermeter, judged
from bench.transformer import fetch

TRIALS = 10


def whole_difference(baseline: Record, rival: Record) -> float:
    return float(baseline["latency_ms"]["median"] * (rival["versus_baseline"]["ratio"] - 1))


def widened_block() -> bool:
    """Target: the widened block comes first, with 85 to 115% of the difference, each time."""
    old = named_models.transformer("old.onnx", [1024] * 4)
    met = True
    for block in range(4):
        hidden = [1024 + 1024 * (each == block) for each in range(4)]
        pair = infermeter("compare", old, named_models.transformer("new.onnx", hidden), "--layers")
        rows = pair[1]["layer_diff"]
        own = [row for row in rows if (row["module"] or "").startswith(f"blocks.{block}")]
        share = sum(row["delta_ms"] for row in own) / whole_difference(*pair)
        holds = rows[0] in own and rows[0]["verdict"] == "slower" and 0.85 <= share <= 1.15
        print(
            f"block {block}: ratio {pair[1]['versus_baseline']['ratio']:.3f}, first"
            f" {rows[0]['name']} ({rows[0]['verdict']}),"
            f" {share:.0%} of the difference: {judged(holds)}",
            flush=True,
        )
        met &= holds
    return met


def against_itself() -> bool:
    """Target: no row is slower or faster in 9 of 10 trials."""
    model = named_models.transformer("old.onnx", [1024] * 4)
    clean = 0
    for _ in range(TRIALS):
        rows = infermeter("compare", model, model, "--layers")[1]["layer_diff"]
        verdicts = Counter(row["verdict"] for row in rows)
        print(dict(verdicts), flush=True)
        clean += verdicts["slower"] + verdicts["faster"] == 0
    print(f"no false row in {clean} of {TRIALS}: {judged(clean >= 9)}")
    return clean >= 9


def quantised(model: str) -> str:
    from onnxruntime.quantization import QuantType, quantize_static

    logging.disable(logging.WARNING)
    images = np.random.default_rng(0).random((8, 1, 3, 224, 224), np.float32)
    feeds = iter({"x": image} for image in images)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(model, "int8.onnx", reader, activation_type=QuantType.QUInt8)
    return "int8.onnx"


def agrees_with_onnxruntime(record: Record) -> bool:
    """Its optimised graph tells the precision of convolutions and matrix products by their type."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = "optimised.onnx", 3
    onnxruntime.InferenceSession(record["model"]["path"], options)
    ops = [node.op_type for node in onnx.load("optimised.onnx").graph.node]
    products = [op for op in ops if any(word in op for word in ("Conv", "Gemm", "MatMul"))]
    theirs = Counter("int8" if op.startswith("Q") or "Integer" in op else "fp32" for op in products)
    return Counter(row["precision"] for row in record["layers"] if row["macs"]) == theirs


def agrees_with_openvino(record: Record) -> bool:
    """Its runtime graph tells every kernel's precision. A row has that of one of its kernels."""
    import openvino

    hint = "bf16" if record["precision"] == "bf16" else "f32"
    settings = {"INFERENCE_PRECISION_HINT": hint, "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(record["model"]["path"], "CPU", settings)
    names = {"f32": "fp32", "bf16": "bf16", "u8": "int8", "i8": "int8"}

    # A kernel that OpenVINO makes up has a number that differs between processes.
    def unnumbered(name: str) -> str:
        return re.sub(r"_\d{3,}$", "", name)

    theirs = defaultdict(set)
    for node in compiled.get_runtime_model().get_ordered_ops():
        precision = node.get_rt_info()["runtimePrecision"].astype(str)
        theirs[unnumbered(node.get_friendly_name())].add(names.get(precision))
    rows = [row for row in record["layers"] if row.get("kernels")]
    wrong = [
        row["name"]
        for row in rows
        if not any(row["precision"] in theirs[unnumbered(kernel)] for kernel in row["kernels"])
    ]
    print(f"  OpenVINO's rows: {dict(Counter(row['precision'] for row in rows))}; wrong: {wrong}")
    return not wrong


AGREES = {"onnxruntime": agrees_with_onnxruntime, "openvino": agrees_with_openvino}


def adds_up(name: str, pair: list[Record]) -> bool:
    """The last row makes the sum whole, so the share of the layers alone is given too."""
    rows = pair[1]["layer_diff"]
    whole = whole_difference(*pair)
    in_layers = sum(row["delta_ms"] for row in rows[:-1])
    is_once = all(
        sorted(kernel for row in rows for kernel in row[field])
        == sorted(kernel for layer in record["layers"] for kernel in layer.get("kernels", []))
        for record, field in zip(pair, ("baseline_kernels", "kernels"), strict=True)
    )
    agree = all(AGREES[record["runtime"]["name"]](record) for record in pair)
    holds = is_once and agree and abs(in_layers / whole - 1) <= 0.1
    print(
        f"{name}: {whole:+.2f} ms of {pair[0]['latency_ms']['median']:.2f} ms in {len(rows)} rows,"
        f" {in_layers / whole:.0%} in the layers and {rows[-1]['delta_ms']:+.2f} ms unattributed;"
        f" the largest row has {max(len(row['nodes']) for row in rows)} nodes;"
        f" each kernel in one row: {is_once}; precisions agree: {agree}: {judged(holds)}",
        flush=True,
    )
    return holds


def pretrained() -> bool:
    """Target: each kernel is in one row, and the layers add up to within 10% of the difference."""
    weights = named_models.read_safetensors(fetch("model.safetensors", "timm/resnet18.a1_in1k"))
    resnet = named_models.resnet18("resnet18.onnx", weights)
    twins = [resnet, quantised(resnet)]
    met = adds_up("ResNet-18 in int8", infermeter("compare", *twins, "--layers"))
    on_openvino = infermeter("compare", *twins, "--layers", "--runtime", "openvino")
    met &= adds_up("The same on OpenVINO", on_openvino)
    minilm = fetch("onnx/model.onnx")
    flags = ("--runtime", "onnxruntime,openvino", "--dim", "sequence_length=128", "--layers")
    return adds_up("MiniLM on OpenVINO", infermeter("compare", minilm, *flags)) and met
