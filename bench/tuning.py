"""What five minutes of tuning make of TVM."""

import subprocess

import numpy as np
import onnx

from bench.harness import COMMAND, infermeter, judged, parse


def residual_network() -> str:
    """It has the shape of ResNet-14 for CIFAR-10: three stages of two blocks."""
    steps: list[str] = []
    shapes: dict[str, tuple[int, ...]] = {}

    def convolution(x: str, before: int, after: int, size: int = 3, stride: int = 1) -> str:
        n = len(steps)
        shapes.update({f"w{n}": (after, before, size, size), f"b{n}": (after,)})
        window = f"pads={[size // 2] * 4}, strides={[stride] * 2}"
        steps.append(f"c{n} = Conv<{window}>({x}, w{n}, b{n})")
        return f"c{n}"

    def apply(operator: str, *operands: str) -> str:
        steps.append(f"t{len(steps)} = {operator}({', '.join(operands)})")
        return f"t{len(steps) - 1}"

    x, before = apply("Relu", convolution("x", 3, 16)), 16
    for after in (16, 16, 32, 32, 64, 64):
        stride = after // before
        inner = apply("Relu", convolution(x, before, after, 3, stride))
        skip = x if stride == 1 else convolution(x, before, after, 1, stride)
        x, before = apply("Relu", apply("Add", convolution(inner, after, after), skip)), after
    steps.append(f"y = GlobalAveragePool({x})")
    model = parse(f"(float[1, 3, 32, 32] x) => (float[1, 64, 1, 1] y) {{ {' '.join(steps)} }}")
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(0, 1, shape) / np.sqrt(np.prod(shape[1:]) + 1)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f"), name))
    onnx.save(model, "residual.onnx")
    return "residual.onnx"


def measure() -> bool:
    """Target: within 4 times ONNX Runtime's latency, with the same outputs."""
    model = residual_network()
    untuned = infermeter("compare", model, "--runtime", "onnxruntime,tvm")[1]
    tuning = ("--runtime", "tvm", "--option", "tune=5m")
    [tuned] = infermeter("run", model, *tuning)
    # An option goes to every runtime, so the comparison takes the module as a file.
    subprocess.run([COMMAND, "compile", model, *tuning, "--save", "tuned.so"], check=True)
    ratio = infermeter("compare", model, "tuned.so")[1]["versus_baseline"]["ratio"]
    is_met = ratio <= 4 and tuned["output_check"]["passed"]
    print(
        f"to ONNX Runtime: untuned {untuned['versus_baseline']['ratio']:.1f}, tuned {ratio:.2f};"
        f" outputs within {tuned['output_check']['max_relative_error']:.1e}: {judged(is_met)}"
    )
    return bool(is_met)
