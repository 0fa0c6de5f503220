"""Signatures, state and other things that LiteRT's interpreter runs and its C API hides."""

from pathlib import Path

import flatbuffers
import models
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from program import document, failure, record, records, refusal, warnings

from bench.tflite_writer import Writer


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.3, shape).astype(np.float32)


def sign(writer, name, graph, output):
    aliases = [schema.TensorMapT(), schema.TensorMapT()]
    aliases[0].name, aliases[1].name, aliases[1].tensorIndex = "in", "out", output
    signature = schema.SignatureDefT()
    signature.signatureKey, signature.subgraphIndex = name, graph
    signature.inputs, signature.outputs = aliases[:1], aliases[1:]
    writer.model.signatureDefs = [*(writer.model.signatureDefs or []), signature]


def two_functions():
    """They differ only in depth, and the first signature is the second graph."""
    w = Writer()
    x, hidden, y = (w.tensor(name, (1, 8)) for name in ("x", "hidden", "y"))
    w.add("FULLY_CONNECTED", [x, w.constant(noise(8, 8)), -1], hidden, "FullyConnected")
    w.add("FULLY_CONNECTED", [hidden, w.constant(noise(8, 8, seed=1)), -1], y, "FullyConnected")
    w.next_graph([x], [y])
    a, b = w.tensor("x", (1, 8)), w.tensor("y", (1, 8))
    w.add("FULLY_CONNECTED", [a, w.constant(noise(8, 8, seed=2)), -1], b, "FullyConnected")
    sign(w, "light", 1, b)
    sign(w, "heavy", 0, y)
    return w.save("model.tflite", [a], [b])


def test_every_runtime_runs_the_signature_that_is_named():
    results = records(two_functions(), "--signature", "light,heavy", "--runtime", "openvino")
    assert [(each["model"]["signature"], each["model"]["macs"]) for each in results] == [
        ("light", 64),
        ("heavy", 128),
    ]
    # LiteRT is the reference.
    assert [each["output_check"]["passed"] for each in results] == [True, True]
    assert "several_signatures" not in warnings(results[0])
    [cut] = records("model.tflite", "--signature", "heavy", "--isolated", command="layers")
    assert [layer["name"] for layer in cut["layers"]] == ["hidden", "y"]


def test_inspect_lists_the_signatures_and_a_wrong_one_is_refused():
    seen = document("inspect", two_functions())
    assert (seen["signatures"], seen["signature"], seen["macs"]) == (
        ["light", "heavy"],
        "light",
        64,
    )
    assert "light, heavy" in refusal("run", "model.tflite", "--signature", "deep")
    assert "no signatures" in refusal("run", models.relu(), "--signature", "light")


def growing_cache():
    """Each call appends its input to a variable, and gives all of that."""
    w = Writer()
    x, past, y = w.tensor("x", (1, 4)), w.tensor("past", ()), w.tensor("y", (-1, 4))
    handle = w.tensor("handle", (), "resource")
    w.add("CALL_ONCE", [], -1, "CallOnce", initSubgraphIndex=1)
    w.add("VAR_HANDLE", [], handle, "VarHandle", container="", sharedName="cache")
    w.add("READ_VARIABLE", [handle], past)
    whole = w.tensor("whole", (-1, 4))
    rows = w.tensor("rows", (-1, 4))
    w.add("RESHAPE", [past, w.constant(np.int32([-1, 4]))], rows)
    w.add("CONCATENATION", [rows, x], whole, "Concatenation")
    w.add("ASSIGN_VARIABLE", [handle, whole], -1)
    w.add("NEG", [whole], y)
    w.next_graph([x], [y])
    handle = w.tensor("handle", (), "resource")
    w.add("VAR_HANDLE", [], handle, "VarHandle", container="", sharedName="cache")
    w.add("ASSIGN_VARIABLE", [handle, w.constant(noise(2, 4))], -1)
    return w.save("model.tflite", [], [])


def test_state_that_grows_is_reset_before_each_call():
    [result] = records(growing_cache(), command="layers")
    assert (result["state"], result["outputs"][0]["shape"]) == ("reset", [3, 4])
    assert result["layers"]


def test_an_operator_with_intermediate_tensors_runs_and_keeps_its_state():
    w = Writer()
    x, y = w.tensor("x", (1, 3, 4), "int8", (0.1, 0)), w.tensor("y", (1, 3, 4), "int8", (0.01, 0))
    states = [w.tensor("h", (1, 4), "int8", (0.01, 0)), w.tensor("c", (1, 4), "int16", (2**-11, 0))]
    for state in states:
        w.graph.tensors[state].isVariable = True
    matrices = [w.constant(np.full((4, 4), i, np.int8), (0.01, 0)) for i in range(8)]
    biases = [w.constant(np.full(4, i, np.int32), (0.001, 0)) for i in range(4)]
    operands = [x, *matrices, -1, -1, -1, *biases, -1, -1, *states, -1, -1, -1, -1]
    kind = "UnidirectionalSequenceLSTM"
    w.add("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, y, kind, fusedActivationFunction=4)
    steps = [w.tensor(f"step{i}", (0,), "int8", (0.01, 0)) for i in range(5)]
    w.graph.operators[0].intermediates = steps
    result = record(w.save("model.tflite", [x], [y]))
    assert (result["model"]["macs"], result["state"]) == (3 * 8 * 16, "kept")


def test_text_goes_in_and_comes_out():
    w = Writer()
    x, y = w.tensor("x", (4,), "string"), w.tensor("picked", (3,), "string")
    matches, where = w.tensor("matches", (3,), "bool"), w.tensor("where", (-1, 1), "int64")
    other = w.tensor("other", (3,), "string")
    w.add("GATHER", [x, w.constant(np.int32([3, 0, 0]))], y, "Gather")
    w.add("EQUAL", [y, other], matches)
    w.add("WHERE", [matches], where)
    np.save("x.npy", ["süß", "b", "", "a longer one"])
    np.save("other.npy", ["no", "süß", "süß"])
    flags = ("--input", "x=x.npy", "--input", "other=other.npy")
    result = record(w.save("model.tflite", [x, other], [y, where]), *flags)
    outputs = [(each["dtype"], each["shape"]) for each in result["outputs"]]
    assert outputs == [("string", [3]), ("int64", [2, 1])]


def test_weights_that_follow_the_flat_buffer_stay_in_place_beside_a_late_output():
    w = Writer()
    x, above = w.tensor("x", (6,)), w.tensor("above", (6,), "bool")
    y = w.tensor("where", (-1, 1), "int64")
    w.add("GREATER", [x, w.constant(np.float32([9, -9, 9, -9, -9, 9]))], above)
    w.add("WHERE", [above], y)
    w.graph.inputs, w.graph.outputs = [x], [y]
    buffer, data = w.model.buffers[1], w.model.buffers[1].data.tobytes()
    buffer.data, buffer.offset, buffer.size = None, 1024, len(data)
    builder = flatbuffers.Builder()
    builder.Finish(w.model.Pack(builder), b"TFL3")
    Path("model.tflite").write_bytes(bytes(builder.Output()).ljust(1024, b"\0") + data)
    assert record("model.tflite")["outputs"][0]["shape"] == [3, 1]


def test_a_setting_that_litert_would_pass_over_is_refused():
    model = two_functions()
    assert "other than the CPU" in failure(model, "--option", "delegate=libnone.so")
    flags = ("--option", "kernel_mode=builtin", "--option", "enable_ynnpack=1")
    assert "enable_ynnpack" in failure(model, *flags)


def test_precision_sets_the_float_part_of_a_quantised_model():
    w = Writer()
    x, real, y = (
        w.tensor("x", (1, 8), "int8", (0.01, 0)),
        w.tensor("real", (1, 8)),
        w.tensor("y", (1, 8)),
    )
    steps = w.tensor("steps", (1, 8), "int8", (0.05, 0))
    matrix = w.constant(np.eye(8, dtype=np.int8) * 100, (0.01, 0))
    w.add("FULLY_CONNECTED", [x, matrix, -1], steps, "FullyConnected")
    w.add("DEQUANTIZE", [steps], real)
    w.add("LOGISTIC", [real], y)
    full, half = records(w.save("model.tflite", [x], [y]), "--precision", "fp32,fp16")
    assert (full["precision"], half["precision"]) == ("int8", "int8+fp16")
    # Only a computation in fp16 differs from the reference, which is LiteRT's in fp32.
    assert 0 < half["output_check"]["max_relative_error"] < 0.01
