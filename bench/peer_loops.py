"""A runtime's own way of timing, in a process of its own. It prints its figure in milliseconds."""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import numpy as np

SECONDS = 0.6


def loop(call: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 10 :])


def onnxruntime_call(model: str, values: np.ndarray) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options)
    feed = {session.get_inputs()[0].name: values}
    return lambda: session.run(None, feed)


def onnxruntime_loop(model: str, values: np.ndarray) -> float:
    return loop(onnxruntime_call(model, values))


def old_script(model: str, values: np.ndarray) -> float:
    """A warm-up of 3 s, and then the mean of 50 calls."""
    call = onnxruntime_call(model, values)
    end = time.perf_counter() + 3
    while time.perf_counter() < end:
        call()
    start = time.perf_counter()
    for _ in range(50):
        call()
    return (time.perf_counter() - start) / 50


def litert_loop(model: str, values: np.ndarray) -> float:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model, num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values)
    return loop(interpreter.invoke)


def tvm_time_evaluator(model: str, values: np.ndarray) -> float:
    os.environ["TVM_NUM_THREADS"] = "1"
    import tvm

    machine = tvm.runtime.vm.VirtualMachine(tvm.runtime.load_module(model), tvm.cpu())
    machine.set_input("main", tvm.runtime.tensor(values))
    evaluate = machine.time_evaluator("invoke_stateful", tvm.cpu(), number=1, repeat=150)
    return float(evaluate("main").median)


def main() -> None:
    loops = {
        "onnxruntime": onnxruntime_loop,
        "litert": litert_loop,
        "tvm": tvm_time_evaluator,
        "old-script": old_script,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=loops)
    parser.add_argument("model")
    parser.add_argument("shape", type=int, nargs="+")
    given = parser.parse_args()
    values = np.random.default_rng(0).random(given.shape, np.float32)
    print(1e3 * loops[given.runtime](given.model, values))


if __name__ == "__main__":
    main()
