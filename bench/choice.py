"""`choose` against a sweep of every combination of the values that it may try."""

import json
import shutil
import time
from pathlib import Path

from bench.harness import Record, document, infermeter, judged, public_model

TRIALS = 20
MODELS = {
    "mobilenet_v2_035_128_fp32.onnx": (),
    "ultraface_rfb_320_opset9.onnx": (),
    "yunet_n_dynamic.onnx": ("--shape", "input=1x3x160x160"),
}
GRIDS = (
    "--runtime onnxruntime --option graph_optimization_level=all,extended"
    " --option session.intra_op.allow_spinning=1,0 --option session.disable_prepacking=0,1"
    " --option enable_cpu_mem_arena=1,0",
    "--runtime openvino --precision fp32,bf16 --option ENABLE_CPU_PINNING=NO,YES",
    "--runtime opencv",
)


def setting_of(record: Record) -> list[str]:
    """These are a stage's lines."""
    keys = {key: record[key] for key in ("precision", "threads", "sizes") if record[key]}
    keys["runtime"] = record["runtime"]["name"]
    keys |= {f'option."{key}"': value for key, value in record["requested"]["options"].items()}
    return [f"{key} = {json.dumps(value)}" for key, value in keys.items()]


def as_pipeline(file: str, model: str, record: Record) -> str:
    """Pipelines of one stage let `compare` set two points side by side that share no axis."""
    Path(file).write_text("\n".join(["[[stage]]", f'model = "{model}"', *setting_of(record)]))
    return file


def against_a_sweep(model: str, sizes: tuple[str, ...]) -> bool:
    start = time.perf_counter()
    chosen = document("choose", model, *sizes)["choice"]
    choosing = time.perf_counter() - start
    axes = (*sizes, "--threads", "1,all", "--sizes", "open,fixed", "--budget", "3s")
    swept = [
        record
        for grid in GRIDS
        for record in infermeter("sweep", model, *axes, *grid.split(), check=False)
    ]
    sweeping = time.perf_counter() - start - choosing
    right = [record for record in swept if record["status"] == "ok"]
    best = min(right, key=lambda record: record["latency_ms"]["median"])
    pair = as_pipeline("best.toml", model, best), as_pipeline("chosen.toml", model, chosen)
    versus = infermeter("compare", *pair, *sizes, "--budget", "6s")[1]["versus_baseline"]
    is_near, is_soon = versus["ratio"] <= 1.03, choosing <= sweeping / 5
    print(
        f"{Path(model).name}: chosen {setting_of(chosen)},"
        f" {chosen['versus_default']['ratio']:.2f} of the default's time;"
        f" best of {len(swept)} {setting_of(best)}\n"
        f"  afresh, {versus['ratio']:.3f} ({versus['ci_low']:.3f} to {versus['ci_high']:.3f}) of"
        f" the best's time: {judged(is_near)}\n"
        f"  {choosing:.0f} s against {sweeping:.0f} s: {judged(is_soon)}",
        flush=True,
    )
    return is_near and is_soon


def against_sweeps() -> bool:
    """Targets: within 3% of the sweep's best point, in a fifth of its time."""
    met = [against_a_sweep(public_model(name), sizes) for name, sizes in MODELS.items()]
    return all(met)


def among_copies() -> bool:
    """Target: a gain is claimed in at most 1 of 20 trials."""
    model = public_model("mobilenet_v2_035_128_fp32.onnx")
    copies = [str(shutil.copyfile(model, f"copy{i}.onnx")) for i in range(4)]
    plain = "--runtime onnxruntime --threads 1 --sizes open --option enable_cpu_mem_arena=1"
    claims = 0
    for _ in range(TRIALS):
        chosen = document("choose", *copies, *plain.split(), "--budget", "10s")["choice"]
        claims += not chosen["standing"]["is_default"]
    print(f"a copy was chosen over the first in {claims} of {TRIALS}: {judged(claims <= 1)}")
    return claims <= 1
