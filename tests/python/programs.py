"""Small ExecuTorch programs, written by the schemas in its wheel."""

import json
import subprocess
from pathlib import Path

import numpy as np
from program import ROOT, SITE_PACKAGES

INPUTS, OUTPUTS = 24, 8
WEIGHTS = np.random.default_rng(0).normal(size=(OUTPUTS, INPUTS)).astype(np.float32)


def flat_buffer(schema, contents):
    Path("contents.json").write_text(json.dumps(contents))
    flatc = ROOT / ".deps/toolchain/bin/flatc"
    schema = SITE_PACKAGES / "executorch" / schema
    subprocess.run(
        [flatc, "--no-warnings", "-o", "made", "-b", schema, "contents.json"], check=True
    )
    [made] = Path("made").iterdir()
    contents = made.read_bytes()
    made.unlink()
    return contents


def tensor(sizes, offset, order=None, **more):
    return {
        "val_type": "Tensor",
        "val": {
            "scalar_type": "FLOAT",
            "sizes": sizes,
            "dim_order": order or list(range(len(sizes))),
            "allocation_info": {"memory_id": 1, "memory_offset_low": offset},
            **more,
        },
    }


def method(name, values, instructions, operators=(), delegates=(), inputs=(0,)):
    """Its output is its last value."""
    ends = {"inputs": list(inputs), "outputs": [len(values) - 1]}
    steps = [{"instr_args_type": kind, "instr_args": call} for kind, call in instructions]
    return {
        "name": name,
        "values": values,
        **ends,
        "chains": [ends | {"instructions": steps}],
        "operators": [{"name": each, "overload": "out"} for each in operators],
        "delegates": list(delegates),
        "non_const_buffer_sizes": [0, 8192],
    }


def save(file, methods, **parts):
    no_constants = {"segments": [{}], "constant_segment": {"offsets": [0]}}
    whole = {"execution_plan": methods, **no_constants, **parts}
    Path(file).write_bytes(flat_buffer("schema/program.fbs", whole))
    return file


def one_operator(name, operator, values, arguments, **more):
    return method(name, values, [("KernelCall", {"args": arguments})], [operator], **more)


def negation(name="forward", **of_input):
    values = [tensor([1, 2, 3, 4], 0, **of_input), tensor([1, 2, 3, 4], 1024, **of_input)]
    return one_operator(name, "aten::neg", values, [0, 1, 1])


def square(name="forward"):
    return one_operator(name, "aten::mm", [tensor([8, 8], 0), tensor([8, 8], 1024)], [0, 0, 1, 1])


def delegated(file="model.pte", backend="XnnpackBackend"):
    """A dense layer in a delegate, and a negation after it."""

    def value(number, dims, **more):
        fields = {"datatype": "xnn_datatype_fp32", "num_dims": 2, "dims": dims, "id_out": number}
        return {"xvalue_union_type": "XNNTensorValue", "xvalue_union": fields | more}

    none = 2**32 - 1
    dense = {"input1_id": 0, "filter_id": 1, "bias_id": none, "output_id": 2}
    graph = {
        "version": "0",
        "xnodes": [{"xnode_union_type": "XNNFullyConnected", "xnode_union": dense}],
        "xvalues": [
            value(0, [1, INPUTS], external_id=0, flags=1),
            value(1, [OUTPUTS, INPUTS], constant_buffer_idx=1, external_id=none),
            value(2, [1, OUTPUTS], external_id=1, flags=2),
        ],
        "num_externs": 2,
        "input_ids": [0],
        "output_ids": [2],
        "constant_buffer": [{"storage": []}, {"storage": list(WEIGHTS.tobytes())}],
    }
    payload = flat_buffer("backends/xnnpack/serialization/runtime_schema.fbs", graph)
    whole = method(
        "forward",
        [tensor([1, INPUTS], 0), tensor([1, OUTPUTS], 1024), tensor([1, OUTPUTS], 2048)],
        [("DelegateCall", {"args": [0, 1]}), ("KernelCall", {"args": [1, 2, 2]})],
        ["aten::neg"],
        [{"id": backend, "processed": {}, "compile_specs": []}],
    )
    return save(file, [whole], backend_delegate_data=[{"data": list(payload)}])
