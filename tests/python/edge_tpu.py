"""What the tests of the Edge TPU share."""

import numpy as np
from program import TEST_MODULES

from bench import tflite_writer

DELEGATE = TEST_MODULES / "coral" / "libedgetpu.so.1"


def int8_model(*ops):
    writer = tflite_writer.Writer()
    value = x = writer.tensor("x", (1, 16), "int8", (0.1, 0))
    for i, op in enumerate(ops):
        result = writer.tensor(f"y{i}", (1, 16), "int8", (0.1, 0))
        if op == "LEAKY_RELU":
            value = writer.add(op, [value], result, "LeakyRelu", alpha=0.5)
        else:
            weights = writer.constant(np.eye(16, dtype=np.int8)[::-1] * 100, (0.01, 0))
            value = writer.add(op, [value, weights, -1], result, "FullyConnected")
    return writer.save("model.tflite", [x], [value])


DENSE = "FULLY_CONNECTED"
