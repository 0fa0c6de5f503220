"""A pipeline of two pretrained models beside a Python loop, and against a frame of 33 ms."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.harness import BUILD, COMMAND, infermeter, judged, public_model
from bench.peer_loops import loop

PAIRS = 24
SPINNING = "session.intra_op.allow_spinning"
STAGES = ("ultraface_rfb_320_opset9.onnx", "mobilenet_v2_035_128_fp32.onnx")


def pipeline(file: str, calls: dict[str, int]) -> str:
    tables = (f'[[stage]]\nmodel = "{public_model(k)}"\ncalls = {n}\n' for k, n in calls.items())
    Path(file).write_text("".join(tables))
    return file


def loop_ms(threads: int, spins: int) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry(SPINNING, str(spins))
    calls = []
    for name in STAGES:
        session = onnxruntime.InferenceSession(public_model(name), options)
        port = session.get_inputs()[0]
        values = np.random.default_rng(0).random([1, *port.shape[1:]], np.float32)
        calls.append((session, {port.name: values}))
    return 1e3 * loop(lambda: [session.run(None, feed) for session, feed in calls])


def against_a_loop(threads: int, spins: int = 1) -> bool:
    file = pipeline("both.toml", dict.fromkeys(STAGES, 1))
    script = [sys.executable, "-m", "bench.pipelines", str(threads), str(spins)]
    flags = ["--threads", str(threads)] if threads > 1 else []
    flags += [] if spins else ["--option", f"{SPINNING}=0"]
    pairs = [
        (
            infermeter("run", file, *flags, "--no-output-check")[0]["latency_ms"]["median"],
            float(subprocess.check_output(script, cwd=BUILD.parent)),
        )
        for _ in range(PAIRS)
    ]
    low, ratio, high = statistics.quantiles(ours / theirs for ours, theirs in pairs)
    met: bool = abs(ratio - 1) <= 0.1
    print(
        f"{threads} threads{'' if spins else ' that do not spin'}:"
        f" {statistics.median(theirs for _, theirs in pairs):.2f} ms in the loop;"
        f" ratio {ratio:.3f}, quartiles {low:.3f} and {high:.3f}: {judged(met)}",
        flush=True,
    )
    return met


def overruns_a_frame() -> bool:
    """Each stage has as many calls as take about 18 ms."""
    calls = {
        name: round(18 / infermeter("run", public_model(name))[0]["latency_ms"]["median"])
        for name in STAGES
    }

    def gate(stages: dict[str, int]) -> int:
        flags = ("--pace", "30hz", "--fail-if", "missed>1%", "--db", "bench.db", "--json")
        done = subprocess.run(
            [COMMAND, "run", pipeline("frame.toml", stages), *flags],
            capture_output=True,
            check=False,
        )
        pace = json.loads(done.stdout)["results"][0]["pace"]
        print(
            f"{len(stages)} of the stages: {pace['latency_ms']['median']:.1f} ms,"
            f" {pace['missed']} of {pace['frames']} frames missed, status {done.returncode}"
        )
        return done.returncode

    met = [*(gate({name: count}) for name, count in calls.items()), gate(calls)] == [0, 0, 3]
    print(f"each alone passes, and both fail: {judged(met)}")
    return met


def measure() -> bool:
    """Targets: within 10% of the loop, and a gate that fails two stages which each fit a frame."""
    return all([against_a_loop(1), against_a_loop(2), against_a_loop(2, 0), overruns_a_frame()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the milliseconds of a loop over both.")
    parser.add_argument("threads", type=int)
    parser.add_argument("spins", type=int)
    print(loop_ms(**vars(parser.parse_args())))
