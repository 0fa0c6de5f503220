"""Layers as models of their own. The runtimes' Python APIs check the files that are saved."""

import inspect
import re
from pathlib import Path

import models
import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from program import QUICK, THOROUGH, call, records, refusal
from test_real_models import SIZES

from bench import tflite_writer


def isolated(*arguments, status=0):
    return records(*arguments, "--save-layers", "layers", command="layers", status=status)


def saved():
    return sorted(Path("layers").iterdir())


def run_file(file, values):
    if file.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        # Fused integer kernels round differently, and it fuses a piece differently from the whole.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(file, options)
        results = session.run(None, {each.name: values[each.name] for each in session.get_inputs()})
        return dict(zip((each.name for each in session.get_outputs()), results, strict=True))
    interpreter = Interpreter(str(file))
    interpreter.allocate_tensors()
    for each in interpreter.get_input_details():
        interpreter.set_tensor(each["index"], values[each["name"]])
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return {each["name"]: interpreter.get_tensor(each["index"]) for each in outputs}


def assert_sequence_gives_the_whole(model, result):
    random = np.random.default_rng(0)
    values = {}
    for each in result["inputs"]:
        high = {"int8": 127, "uint8": 255, "int64": 2}.get(each["dtype"], 1)
        numbers = random.uniform(0, high, each["shape"])
        is_text = each["dtype"] == "string"
        words = np.full(each["shape"], "this is the first document", object)
        values[each["name"]] = words if is_text else numbers.astype(each["dtype"])
    whole = run_file(Path(model), values)
    for file in saved():
        values |= run_file(file, values)
    assert [layer.get("error") for layer in result["layers"]] == [None] * len(saved())
    for name, expected in whole.items():
        if np.issubdtype(expected.dtype, np.floating):
            np.testing.assert_allclose(values[name], expected, atol=1e-4 * np.abs(expected).max())
        else:
            np.testing.assert_array_equal(values[name], expected)


def test_onnx_operators_of_every_arity_are_cut():
    graph = """(float[N, 6] x, float[N, 2] z) => (float[N, 4] y, int64[N, 1] top, float[N, 2] c) {
        a, b, c = Split<axis=1, num_outputs=3>(x)
        limit = Constant<value=float {0.5}>()
        clipped = Clip(a, , limit)
        turned = Transpose(w)
        product = MatMul(b, turned)
        mixed = Sum(clipped, product, z, z)
        y = Concat<axis=1>(mixed, b)
        largest, top = TopK(y, k) }"""
    model = models.save(graph, w=np.float32([[1, 2], [3, 4]]), k=np.int64([1]))
    [result] = isolated(model, "--batch", "3")
    assert_sequence_gives_the_whole(model, result)
    assert [file.name for file in saved()] == [
        f"00{i}_{op}.onnx"
        for i, op in enumerate(["Split", "Clip", "MatMul", "Sum", "Concat", "TopK"])
    ]
    assert [len(onnx.load(file).graph.node) for file in saved()] == [1, 1, 2, 1, 1, 1]
    for file in saved():
        onnx.checker.check_model(file, full_check=True)


def test_control_flow_and_sequences_stay_in_one_piece():
    graph = """(float[2, 4] x) => (float[1, 4] y) {
        n = Neg(x)
        total = ReduceSum<keepdims=0>(x)
        positive = Greater(total, zero)
        chosen = If(positive) <then_branch = a () => (float[2, 4] p) { p = Mul(n, two) },
                               else_branch = b () => (float[2, 4] q) { q = Abs(x) }>
        rows = SplitToSequence(chosen)
        y = SequenceAt(rows, one) }"""
    model = models.save(graph, zero=np.float32(0), two=np.float32(2), one=np.int64(1))
    [result] = isolated(model)
    assert_sequence_gives_the_whole(model, result)
    assert [layer["nodes"] for layer in result["layers"]][3:] == [["chosen"], ["rows", "y"]]


def test_a_quantised_operator_keeps_its_quantisation():
    [result] = isolated(models.quantised_twin())
    assert_sequence_gives_the_whole("int8.onnx", result)
    assert [(layer["op"], layer["nodes"]) for layer in result["layers"]] == [
        ("QuantizeLinear", ["xq"]),
        ("Conv", ["xd", "wd", "c", "cq"]),
        ("Tanh", ["cd", "y"]),
    ]


def test_what_litert_computes_from_shapes_alone_is_an_output_too():
    writer = tflite_writer.Writer()
    x = writer.tensor("x", (1, 4))
    sizes = writer.add("SHAPE", [x], writer.tensor("sizes", (2,), "int32"), "Shape", outType=2)
    y = writer.add("MUL", [sizes, sizes], writer.tensor("y", (2,), "int32"), "Mul")
    model = writer.save("model.tflite", [x], [y])
    for result in isolated(model, "--runtime", "litert,openvino"):
        assert_sequence_gives_the_whole(model, result)


def test_each_layer_gets_the_real_activations():
    # Any made-up index would be out of range.
    graph = """(float[1, 4] x) => (float[1, 4] y) {
        shifted = Add(x, offset) index = Cast<to=7>(shifted) back = Sub(index, whole)
        y = Gather(table, back) }"""
    weights = {"offset": np.float32(1000), "whole": np.int64(1000), "table": np.float32([7])}
    [result] = isolated(models.save(graph, **weights))
    assert [layer.get("error") for layer in result["layers"]] == [None] * 4


def test_devices_stand_side_by_side_and_an_operator_that_one_lacks_is_marked():
    graph = "(float[2, 4, 4] x) => (float[2] y) { n = Neg(x) [odd] d = Det(n) y = Neg(d) }"
    flags = (models.save(graph), "--device", "cpu,webgpu", "--allow-software-device")
    cpu, gpu = isolated(*flags)
    assert [layer["ms"] is None for layer in gpu["layers"]] == [False, True, False]
    assert "takes no node" in gpu["layers"][1]["error"]
    assert (gpu["status"], gpu["unattributed_ms"]) == ("ok", None)
    for ours, theirs in zip(cpu["layers"], gpu["layers"], strict=True):
        faster = "webgpu" if (theirs["ms"] or 1e9) < ours["ms"] else "cpu"
        assert ours["best"] == theirs["best"] == faster
    table = call("layers", *flags, "--isolated", *QUICK).stdout
    assert re.search(r"^odd +Det +\S+ \S+ +not run +cpu", table, re.MULTILINE)
    assert re.search(r"^sum of 3 layers +\S+ \S+ +- ", table, re.MULTILINE)


def test_a_runtime_that_fails_the_whole_model_still_times_what_it_can():
    graph = "(float[2, 4, 4] x) => (float[2] y) { n = Relu(x) y = Det(n) }"
    _, opencv = isolated(models.save(graph), "--runtime", "onnxruntime,opencv", status=1)
    assert opencv["latency_ms"] is None
    assert opencv["layers"][0]["ms"] > 0
    assert "no operator Det" in opencv["layers"][1]["error"]


def test_a_missing_device_has_no_layers():
    cpu, npu = isolated(models.relu(), "--device", "cpu,npu", status=1)
    assert (len(cpu["layers"]), npu["layers"]) == (1, None)


def test_tflite_tensors_need_no_names():
    writer = tflite_writer.Writer()
    x, a, b, y = (writer.tensor(name, (1, 4)) for name in ("x", "", "", "y"))
    writer.add("NEG", [x], a)
    writer.add("EXP", [x], b)
    writer.add("SUB", [a, b], y, "Sub")
    [result] = isolated(writer.save("model.tflite", [x], [y]))
    assert_sequence_gives_the_whole("model.tflite", result)


def filled_options(name):
    """With a value in every field, found from the functions that write them."""
    options = getattr(schema, f"{name}T")()
    for field in vars(options):
        title = field[0].upper() + field[1:]
        adder = inspect.getsource(getattr(schema, f"{name}Add{title}"))
        is_list = hasattr(schema, f"{name}Start{title}Vector")
        is_text = "UOffset" in adder and not is_list
        number = 0 if re.search("[Ss]ubgraph", field) else 1
        setattr(options, field, [1, 0, 1] if is_list else "text" if is_text else number)
    return options


def plain(value):
    if isinstance(value, list | np.ndarray):
        return [plain(item) for item in value]
    return {k: plain(v) for k, v in vars(value).items()} if hasattr(value, "__dict__") else value


def test_every_kind_of_tflite_options_is_copied():
    writer = tflite_writer.Writer()
    value = x = writer.tensor("x", (1,))
    for union, field in [
        ("BuiltinOptions", "builtinOptions"),
        ("BuiltinOptions2", "builtinOptions2"),
    ]:
        for name, number in vars(getattr(schema, union)).items():
            if name.startswith("_") or number == 0:
                continue
            # NEG ignores its options.
            value = writer.add("NEG", [value], writer.tensor(name, (1,)))
            vars(writer.graph.operators[-1]).update(
                {f"{field}Type": number, field: filled_options(name)}
            )
    isolated(writer.save("model.tflite", [x], [value]))

    def operators_of(file):
        return schema.ModelT.InitFromPackedBuf(Path(file).read_bytes()).subgraphs[0].operators

    assert len(saved()) > 140
    for original, file in zip(operators_of("model.tflite"), saved(), strict=True):
        [copy] = operators_of(file)
        for field in ("builtinOptions", "builtinOptions2"):
            assert plain(getattr(copy, field)) == plain(getattr(original, field))


def test_only_onnx_and_tflite_can_be_cut():
    Path("model.prototxt").write_text(
        'input: "x" input_shape { dim: 4 } layer { name: "r" type: "ReLU" bottom: "x" top: "y" }'
    )
    assert "cuts ONNX and TFLite" in refusal("layers", "model.prototxt", "--isolated")


# These have control flow or state, or do not run on a CPU.
APART = ("silero", "while_loop", "stateful", "edgetpu", "custom_ops")


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_every_model_of_the_corpus_is_reproduced(corpus, suffix):
    files = [*corpus.glob(f"models/*{suffix}"), *corpus.glob(f"coral/*{suffix}")]
    files = [file for file in files if not any(word in file.name for word in APART)]
    assert len(files) >= 9
    for file in sorted(files)[:: 1 if THOROUGH else 3]:
        flags = SIZES.get(file.stem, "").split()
        # Without VNNI, ONNX Runtime's fused int8 kernels overflow, and those layers are marked.
        if "qdq" in file.name and "vnni" not in Path("/proc/cpuinfo").read_text():
            flags.append("--no-output-check")
        [result] = isolated(file, *flags)
        assert_sequence_gives_the_whole(file, result)
        for piece in saved():
            piece.unlink()


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("silero_vad.onnx", "If"),
        ("litert_while_loop.tflite", "WHILE"),
        ("microwakeword_okay_nabu_stateful_int8.tflite", "READ_VARIABLE"),
    ],
)
def test_control_flow_and_state_of_the_corpus_run_in_their_pieces(corpus, name, op):
    [result] = isolated(corpus / "models" / name, *SIZES.get(Path(name).stem, "").split())
    assert op in {layer["op"] for layer in result["layers"]}
    assert [layer for layer in result["layers"] if layer["ms"] is None] == []
