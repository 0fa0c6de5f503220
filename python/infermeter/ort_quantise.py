"""Quantises a float ONNX model with ONNX Runtime's own quantiser, for src/prepare/quantiser.cpp."""

import json
import logging
import os
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

Message = dict[str, Any]
Send = Callable[[Message], None]


class Calls:
    """A calibration reader of the file that src/base/tensors/call_file.hpp describes."""

    def __init__(self, file: BinaryIO, send: Send) -> None:
        self.file, self.send = file, send
        self.count = self.number_at(-8, os.SEEK_END)
        self.positions = iter(range(self.count))
        self.told = 0.0

    def number_at(self, offset: int, origin: int = os.SEEK_SET) -> int:
        self.file.seek(offset, origin)
        return int(struct.unpack("<q", self.file.read(8))[0])

    def __len__(self) -> int:
        return self.count

    def set_range(self, start_index: int, end_index: int) -> None:
        self.positions = iter(range(start_index, end_index))

    def get_next(self) -> Message | None:
        import numpy

        position = next(self.positions, None)
        if position is None:
            return None
        if time.monotonic() - self.told > 0.2:
            self.told = time.monotonic()
            self.send({"progress": position / self.count, "text": "calibrating for int8"})
        offset = self.number_at(-8 * (self.count + 1 - position), os.SEEK_END)
        inputs = {}
        for tensor in json.loads(self.file.read(self.number_at(offset)))["tensors"]:
            spec = tensor["spec"]
            if spec["dtype"] == "string":
                values = numpy.array(tensor["strings"], object)
            else:
                values = numpy.frombuffer(self.file.read(tensor["bytes"]), spec["dtype"])
            inputs[spec["name"]] = values.reshape(spec["shape"])
        return inputs


def answer(request: Message, send: Send) -> Message:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    logging.disable(logging.WARNING)
    try:
        import onnx
        from onnxruntime.quantization import quantize_static
    except ImportError as error:
        return {"error": f"quantising needs {error.name}: `pip install` it beside ONNX Runtime"}
    try:
        # Given a path, the quantiser would write beside the user's model.
        model = onnx.load(request["model"], format="protobuf")
        with Path(request["calls"]).open("rb") as file:
            # The ranges are merged after each call, and would otherwise pile up until the last.
            merging = {"CalibStridedMinMax": 1}
            quantize_static(model, request["output"], Calls(file, send), extra_options=merging)
    except Exception as error:
        return {"error": f"ONNX Runtime cannot quantise the model: {str(error)[:400]}"}
    return {}
