"""The makers' own runners, for the exporters' environment. Each prints its figures as JSON."""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np

from bench.peer_loops import loop

PROMPT, TOKENS, GENERATIONS = 128, 33, 2


def genai(folder: str, threads: int) -> list[float]:
    """Returns the milliseconds to the first token, and for each later one."""
    import onnxruntime_genai as og

    config = og.Config(folder)
    threaded = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": threaded}}))
    model = og.Model(config)
    prompt = np.random.default_rng(0).integers(0, 49152, PROMPT)
    times = []
    for _ in range(1 + GENERATIONS):
        parameters = og.GeneratorParams(model)
        parameters.set_search_options(max_length=PROMPT + TOKENS, min_length=PROMPT + TOKENS)
        generator = og.Generator(model, parameters)
        start = time.perf_counter()
        generator.append_tokens(prompt)
        generator.generate_next_token()
        first = time.perf_counter()
        for _ in range(TOKENS - 1):
            generator.generate_next_token()
        times.append((first - start, (time.perf_counter() - first) / (TOKENS - 1)))
    return [1e3 * statistics.median(each) for each in zip(*times[1:], strict=True)]


def executorch(file: str, threads: int) -> list[float]:
    import torch
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime

    portable_lib._unsafe_reset_threadpool(threads)
    method = Runtime.get().load_program(file).load_method("forward")
    inputs = [torch.rand(method.metadata.input_tensor_meta(0).sizes())]
    return [1e3 * loop(lambda: method.execute(inputs))]


def export(file: str, _threads: int) -> None:
    """MobileNet V2 has random weights here, whose statistics keep its activations normal."""
    import torch
    import torchvision
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    model = torchvision.models.mobilenet_v2()
    for _ in range(30):
        model(torch.rand(2, 3, 64, 64))
    exported = torch.export.export(model.eval(), (torch.rand(1, 3, 224, 224),))
    lowered = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    Path(file).write_bytes(lowered.to_executorch().buffer)


if __name__ == "__main__":
    runners = {each.__name__: each for each in (genai, executorch, export)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", choices=runners)
    parser.add_argument("model")
    parser.add_argument("threads", type=int, nargs="?", default=1)
    given = parser.parse_args()
    print(json.dumps(runners[given.runner](given.model, given.threads)))
