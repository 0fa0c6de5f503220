"""An interleaved Python loop: what a careful engineer would write in place of `compare`."""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np

Feed = dict[str, np.ndarray]
Call = Callable[[], np.ndarray]

TURN_SECONDS = 0.008


def onnxruntime_call(model: str, feed: Feed, fixes_sizes: bool) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if fixes_sizes:
        for port in onnxruntime.InferenceSession(model, options).get_inputs():
            for name, size in zip(port.shape, feed[port.name].shape, strict=True):
                if isinstance(name, str):
                    options.add_free_dimension_override_by_name(name, size)
    session = onnxruntime.InferenceSession(model, options)
    return lambda: session.run(None, feed)[0]


def openvino_call(model: str, feed: Feed, fixes_sizes: bool) -> Call:
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    if fixes_sizes:
        graph.reshape({name: list(values.shape) for name, values in feed.items()})
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)[0]


CALLS = {"onnxruntime": onnxruntime_call, "openvino": openvino_call}


def turn(call: Call) -> float:
    """The median of a few calls, after one that refills the caches."""
    call()
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def rounds_of(calls: Sequence[Call], seconds: float) -> list[list[float]]:
    """Each round has a turn of each call, forwards and backwards by turns."""
    rounds: list[list[float]] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        step = -1 if len(rounds) % 2 else 1
        rounds.append([turn(call) for call in calls[::step]][::step])
    return rounds


def ratio(rounds: list[list[float]], side: int, baseline: int) -> float:
    return math.exp(statistics.median(math.log(each[side] / each[baseline]) for each in rounds))


def paired_interval(rounds: list[list[float]]) -> tuple[float, float]:
    """The sign test's 95% interval of the second side's ratio to the first."""
    ratios = sorted(second / first for first, second in rounds)
    outside = max(math.floor(len(ratios) / 2 - 0.98 * math.sqrt(len(ratios))) - 1, 0)
    return ratios[outside], ratios[-1 - outside]


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a ratio of two models, and its interval.")
    parser.add_argument("runtime", choices=CALLS)
    parser.add_argument("models", nargs=2)
    parser.add_argument("seconds", type=float)
    parser.add_argument("input")
    parser.add_argument("shape", type=int, nargs="+")
    given = parser.parse_args()
    feed = {given.input: np.random.default_rng(0).random(given.shape, np.float32)}
    calls = [CALLS[given.runtime](model, feed, False) for model in given.models]
    rounds = rounds_of(calls, given.seconds)
    print(ratio(rounds, 1, 0), *paired_interval(rounds))


if __name__ == "__main__":
    main()
