"""SmolLM2 on three runtimes, and the new runtimes beside their makers' own tools."""

import json
import statistics
import subprocess
from collections.abc import Callable

from bench import exports
from bench.harness import COMMAND, Record, infermeter, judged
from bench.peer_runners import GENERATIONS, PROMPT, TOKENS

PAIRS = 12
Figures = list[float]


def by_turns(titles: list[str], ours: Callable[[], Figures], theirs: Callable[[], Figures]) -> bool:
    """Each side gives a time for each title. Only the last has a target: a ratio within 5% of 1."""
    pairs = [(ours(), theirs()) if i % 2 else (theirs(), ours())[::-1] for i in range(PAIRS)]
    for i, title in enumerate(titles):
        low, ratio, high = statistics.quantiles(own[i] / other[i] for own, other in pairs)
        fastest = min(own[i] for own, _ in pairs) / min(other[i] for _, other in pairs)
        met: bool = abs(ratio - 1) <= 0.05
        print(
            f"{title}: {statistics.median(other[i] for _, other in pairs):.2f} ms for the peer;"
            f" ratio {ratio:.3f}, quartiles {low:.3f} and {high:.3f}, of the fastest {fastest:.3f}"
            + (f": {judged(met)}" if title == titles[-1] else ""),
            flush=True,
        )
    return met


def against(name: str, model: str, threads: int, peer: Callable[[], Figures]) -> bool:
    seen: list[Record] = []

    def ours() -> Figures:
        counts = ("--prompt", str(PROMPT), "--generate", str(TOKENS), "--threads", str(threads))
        seen.append(infermeter("run", model, *counts)[0]["generation"])
        return [seen[-1][figure]["median"] for figure in ("ttft_ms", "tpot_ms")]

    met = by_turns(
        [f"{name}, {threads} threads, {part}" for part in ("prompt", "token")], ours, peer
    )
    share = statistics.median(each["overhead_share"] for each in seen)
    print(f"our own work is {share:.2%} of a step: {judged(share < 0.02)}", flush=True)
    return met and share < 0.02


def llama_cpp(threads: int) -> bool:
    model, program = exports.gguf("Q4_0"), exports.llama_bench()

    def median_ms(*flags: object) -> float:
        settings = ("-m", model, "-t", threads, "-r", GENERATIONS, "-o", "json", *flags)
        [test] = json.loads(
            subprocess.check_output([program, *map(str, settings)], stderr=subprocess.DEVNULL)
        )
        return float(statistics.median(test["samples_ns"])) / 1e6

    def peer() -> Figures:
        steps = median_ms("-p", 0, "-n", TOKENS - 1, "-d", PROMPT)
        return [median_ms("-p", PROMPT, "-n", 0), steps / (TOKENS - 1)]

    return against("llama-bench", model, threads, peer)


def runner(name: str, model: str, threads: int) -> Figures:
    printed = exports.in_exporters("python", "-m", "bench.peer_runners", name, model, str(threads))
    figures: Figures = json.loads(printed)
    return figures


def beside_llama_bench() -> bool:
    """Targets: a token within 5% of the peer's time, and our own work under 2% of it."""
    return all([llama_cpp(1), llama_cpp(2)])


def beside_genai() -> bool:
    """The targets are the same."""
    model = exports.onnx_int4()
    return against("onnxruntime-genai", model, 1, lambda: runner("genai", model, 1))


def beside_executorch() -> bool:
    """Target: within 5% of its Python runner."""
    model = exports.mobilenet_program()
    return by_turns(
        ["MobileNet V2 on XNNPACK"],
        lambda: [infermeter("run", model)[0]["latency_ms"]["median"]],
        lambda: runner("executorch", model, 1),
    )


def three_runtimes() -> bool:
    """Target: one comparison gives each form its intervals."""
    forms = (exports.onnx_int4(), exports.stateful_ir(), exports.gguf("Q4_0"))
    subprocess.run([COMMAND, "compare", *forms, "--db", "bench.db"], check=True)
    results = infermeter("results", "--last", "3")
    return all(each["generation"]["tpot_ms"]["ci_low"] > 0 for each in results)
