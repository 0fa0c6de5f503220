"""Parameters, MACs and shapes of TFLite, IR and .ort files."""

import gzip
import tarfile
from pathlib import Path

import ml_dtypes
import models
import numpy as np
import onnxruntime
import openvino
import openvino.opset13 as ops
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from program import document, record, refusal

from bench.tflite_writer import Writer


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.3, shape).astype(np.float32)


def costs(*arguments):
    seen = document("inspect", *arguments)
    return seen["parameters"], seen["macs"]


def test_tflite_tensors_that_share_a_buffer_count_once():
    w = Writer()
    x, hidden, y = (w.tensor(name, (1, 8)) for name in ("x", "hidden", "y"))
    first, second = w.constant(noise(8, 8)), w.tensor("again", (8, 8))
    w.graph.tensors[second].buffer = w.graph.tensors[first].buffer
    w.add("FULLY_CONNECTED", [x, first, -1], hidden, "FullyConnected")
    w.add("FULLY_CONNECTED", [hidden, second, -1], y, "FullyConnected")
    assert costs(w.save("model.tflite", [x], [y])) == (64, 128)
    w.add("ATAN2", [y, w.constant(noise(1, 8))], w.tensor("z", (1, 8)))
    assert costs(w.save("model.tflite", [x], [y])) == (None, 128)


def test_a_dilated_convolution_with_an_open_batch_has_its_macs():
    w = Writer()
    x, blocks = w.tensor("x", (-1, 16, 16, 4)), w.tensor("blocks", (-1, 10, 10, 4))
    maps, y = w.tensor("maps", (-1, 8, 8, 8)), w.tensor("y", (-1, 16, 16, 8))
    two = w.constant(np.int32([2, 2]))
    w.add("SPACE_TO_BATCH_ND", [x, two, w.constant(np.full((2, 2), 2, np.int32))], blocks)
    filters = [w.constant(noise(8, 3, 3, 4)), w.constant(noise(8))]
    w.add("CONV_2D", [blocks, *filters], maps, "Conv2D", padding=1, strideW=1, strideH=1)
    w.add("BATCH_TO_SPACE_ND", [maps, two, w.constant(np.zeros((2, 2), np.int32))], y)
    assert costs(w.save("model.tflite", [x], [y])) == (296, 73_728)
    assert costs("model.tflite", "--batch", "3") == (296, 73_728)


def test_tflite_shapes_at_another_size_are_those_of_the_interpreter():
    w = Writer()
    x = w.tensor("x", (-1, 4, 4, 8))

    def add(op, operands, rank, kind="", dtype="float32", **options):
        operands = [each if np.isscalar(each) else w.constant(each) for each in operands]
        result = w.tensor(f"t{len(w.graph.tensors)}", (-1,) * rank, dtype)
        return w.add(op, operands, result, kind, **options)

    def ints(*values):
        return np.int32(values)

    wide = add("DEPTH_TO_SPACE", [x], 4, "DepthToSpace", blockSize=2)
    tiled = add("TILE", [wide, ints(1, 2, 1, 3)], 4)
    deep = add("SPACE_TO_DEPTH", [tiled], 4, "SpaceToDepth", blockSize=2)
    masks = {"ellipsisMask": 1, "newAxisMask": 4, "endMask": 2}
    bounds = [ints(0, -2, 0), ints(0, 0, 0), ints(1, -5, 1)]
    cut = add("STRIDED_SLICE", [deep, *bounds], 5, "StridedSlice", **masks)
    strides = {"strideD": 2, "strideW": 1, "strideH": 1, "padding": 1}
    volume = add("CONV_3D", [cut, noise(3, 2, 2, 1, 4), -1], 5, "Conv3D", **strides)
    sizes = add("SHAPE", [volume], 1, "Shape", "int32", outType=schema.TensorType.INT32)
    batch = add("SLICE", [sizes, ints(0), ints(1)], 1, dtype="int32")
    rows = add("MUL", [batch, ints(3)], 1, "Mul", "int32")
    target = add("CONCATENATION", [rows, ints(-1)], 1, "Concatenation", "int32")
    flat = add("RESHAPE", [volume, target], 2)
    y = add("GATHER_ND", [flat, ints([0], [1])], 2)
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(w.save("model.tflite", [x], [y]), experimental_op_resolver_type=plain)
    interpreter.resize_tensor_input(x, [2, 4, 4, 8])
    interpreter.allocate_tensors()
    interpreter.invoke()
    actual = {each["name"]: each["shape"].tolist() for each in interpreter.get_tensor_details()}
    operators = document("inspect", "model.tflite", "--shape", "2x4x4x8")["operators"]
    inferred = {port["name"]: port["shape"] for each in operators for port in each["outputs"]}
    assert inferred == {name: actual[name] for name in inferred}


def composite(writer, inputs, output, graph):
    writer.add("STABLEHLO_COMPOSITE", inputs, output)
    node = writer.graph.operators[-1]
    node.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    node.builtinOptions2 = schema.StableHLOCompositeOptionsT()
    node.builtinOptions2.name, node.builtinOptions2.decompositionSubgraphIndex = "part", graph


def test_a_composite_costs_what_its_graph_does_up_to_a_limit():
    w = Writer()
    x, y = w.tensor("x", (1, 8)), w.tensor("y", (1, 4))
    composite(w, [x, w.constant(noise(4, 8))], y, 1)
    w.next_graph([x], [y])
    x, matrix, y = w.tensor("x", (1, 8)), w.tensor("w", (4, 8)), w.tensor("y", (1, 4))
    w.add("FULLY_CONNECTED", [x, matrix, -1], y, "FullyConnected")
    assert costs(w.save("model.tflite", [x, matrix], [y])) == (32, 32)

    w = Writer()
    for graph in range(40):
        x, y = w.tensor("x", (1,)), w.tensor("y", (1,))
        for _ in range(2):
            composite(w, [x], y, graph + 1)
        w.next_graph([x], [y])
    assert "limit of 1000000" in refusal("inspect", w.save("model.tflite", [], []))


@pytest.mark.parametrize(("edges", "precision"), [("int8", "int4"), ("float32", "4bit_weights")])
def test_four_bit_weights_are_named(edges, precision):
    w = Writer()
    x, y = w.tensor("x", (1, 8), edges, (0.1, 0)), w.tensor("y", (1, 4), edges, (1, 0))
    matrix = w.constant(np.ones((4, 4), np.int8), (0.1, 0))
    w.graph.tensors[matrix].type, w.graph.tensors[matrix].shape = schema.TensorType.INT4, [4, 8]
    w.add("FULLY_CONNECTED", [x, matrix, -1], y, "FullyConnected")
    seen = document("inspect", w.save("model.tflite", [x], [y]))
    assert (seen["precision"], seen["parameters"]) == (precision, 32)


def ir_of(model):
    if isinstance(model, str):
        model = openvino.Core().read_model(model)
    openvino.save_model(model, "model.xml", compress_to_fp16=False)
    return "model.xml"


SOURCES = {
    "deformable": (
        "(float[1, 4, 6, 6] x, float[1, 18, 6, 6] o) => (float[1, 4, 6, 6] y)"
        "{ y = DeformConv<pads=[1, 1, 1, 1]>(x, w, o, b) }",
        {"w": noise(4, 4, 3, 3), "b": noise(4)},
        (),
        (148, 36 * 144),
    ),
    "recurrent": (
        "(float[5, N, 8] x) => (float[5, 2, N, 4] y)"
        '{ y = GRU<hidden_size=4, direction="bidirectional", linear_before_reset=1>(x, w, r, b) }',
        {"w": noise(2, 12, 8), "r": noise(2, 12, 4), "b": noise(2, 24)},
        (),
        (192 + 96 + 48, 5 * (192 + 96)),
    ),
    "attention": (
        """(float[1, T, 8] x) => (float[1, T, T] y) {
            w = Concat<axis=1>(q, k) both = MatMul(x, w) a, b = Split<axis=2, num_outputs=2>(both)
            s = Shape<end=2>(a) t = Concat<axis=0>(s, heads) split = Reshape(a, t)
            flat = Flatten<axis=2>(split) back = Unsqueeze(flat, zero)
            y = Einsum<equation="...id,...jd->...ij">(back, b) }""",
        {"q": noise(8, 4), "k": noise(8, 4, seed=1), "heads": [2, -1], "zero": [0]},
        ("--shape", "1x6x8"),
        (64, 6 * 64 + 6 * 6 * 4),
    ),
    "loop": (
        """(float[1, 8] x, int64 trips) => (float[1, 8] y) {
            y = Loop(trips, , x) <body = step (int64 i, bool on, float[1, 8] v) =>
                (bool still, float[1, 8] next) { still = Identity(on) next = MatMul(v, w) }> }""",
        {"w": noise(8, 8)},
        ("--input", "trips=3"),
        (64, 3 * 64),
    ),
    "scan": (
        """(float[1, 8] h, float[5, 1, 8] x) => (float[1, 8] y) {
            y = Scan(h, x) <num_scan_inputs = 1, body = step (float[1, 8] v, float[1, 8] e) =>
                (float[1, 8] next) { s = Add(v, e) next = MatMul(s, w) }> }""",
        {"w": noise(8, 8)},
        (),
        (64, 5 * 64),
    ),
    "image": (
        """(float[1, 3, H, W] x) => (float[1, 2, A, B] y) {
            c = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(x, w)
            p = MaxPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(c)
            r = Resize(p, , scales) y = ConvTranspose<strides=[2, 2]>(r, t) }""",
        {"w": noise(4, 3, 3, 3), "t": noise(4, 2, 2, 2), "scales": np.float32([1, 1, 2, 2])},
        ("--shape", "1x3x10x14"),
        (108 + 32, 35 * 108 + 6 * 8 * 32),
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_an_ir_has_its_costs_at_the_sizes_that_are_given(name):
    graph, weights, flags, expected = SOURCES[name]
    assert costs(ir_of(models.save(graph, opset=19, **weights)), *flags) == expected


def test_an_irs_shared_weights_count_once_and_unknown_ones_leave_no_count():
    x = ops.parameter([1, 8], np.float32)
    y = x
    for _ in range(2):
        y = ops.add(ops.matmul(y, noise(8, 8), False, False), np.zeros((1, 8), np.float32))
    assert costs(ir_of(openvino.Model([y], [x]))) == (64 + 2 * 8, 128)
    xml = Path("model.xml")
    xml.write_text(
        xml.read_text().replace('"MatMul" version="opset1"', '"Mix" version="extension"')
    )
    assert costs(xml) == (None, None)


def test_a_resized_ir_has_the_shapes_that_openvino_gives_it():
    graph = """(float[1, 2, 4] x) => (float[1, 3] y) { f = Reshape(x, flat) y = MatMul(f, w) }"""
    result = record(ir_of(models.save(graph, flat=[1, 8], w=noise(8, 3))), "--shape", "5x2x4")
    seen = document("inspect", "model.xml", "--shape", "5x2x4")
    assert seen["outputs"][0]["shape"] == result["outputs"][0]["shape"] == [5, 3]


def ort_of(source, level="EXTENDED"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(
        onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}"
    )
    options.optimized_model_filepath = "model.ort"
    onnxruntime.InferenceSession(source, options)
    return "model.ort"


def test_an_ort_file_costs_what_its_source_does():
    graph = f"""(float[N, 3, 8, 8] x) => (float[N, 5] y) {{
        c = {models.CONVOLVE}(x, w) r = Relu(c) f = Flatten(r) g = Gemm(f, d, b) y = Tanh(g) }}"""
    source = models.save(graph, w=models.filters(), d=noise(256, 5), b=noise(5))
    assert costs(ort_of(source), "--batch", "2") == costs(source) == (108 + 1285, 64 * 108 + 1280)
    whole = Path("model.ort").read_bytes()
    Path("cut.ort").write_bytes(whole[: len(whole) // 2])
    assert "truncated" in refusal("run", "cut.ort")
    result = record("model.ort", "--batch", "2")
    assert (result["model"]["format"], result["outputs"][0]["shape"]) == ("ort", [2, 5])


@pytest.mark.parametrize(
    ("first", "second", "precision"),
    [
        ("int4", "int4", "4bit_weights"),
        ("int4", "int8", "4bit_weights"),
        ("int8", "int8", "mixed"),
    ],
)
def test_narrow_weights_alone_are_told_from_eight_bit_ones(first, second, precision):
    graph = """(float[1, 4] x) => (float[1, 4] y) { v = DequantizeLinear(a, s) p = MatMul(x, v)
        w = DequantizeLinear(b, s) y = MatMul(p, w) }"""
    types = {"int4": ml_dtypes.int4, "int8": np.int8}
    a, b = (np.eye(4).astype(types[name]) for name in (first, second))
    source = models.save(graph, opset=21, a=a, b=b, s=np.float32(0.1))
    for model in (source, ir_of(source), ort_of(source, "BASIC")):
        assert document("inspect", model)["precision"] == precision, model


def test_a_quantised_ort_file_has_its_costs_with_the_channels_last():
    graph = """(uint8[1, 3, 8, 6] x) => (uint8[1, 4, 3, 2] y) {
        c = QLinearConv(x, scale, zero, w, scale, signed, scale, zero)
        y = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(c) }"""
    grid = {"scale": np.float32(0.1), "zero": np.uint8(0), "signed": np.int8(0)}
    source = models.save(graph, w=models.ones(4, 3, 3, 3, dtype=np.int8), **grid)
    seen = document("inspect", ort_of(source, "ALL"))
    assert (seen["parameters"], seen["macs"], seen["precision"]) == (108, 24 * 108, "int8")


def test_files_past_a_readers_limit_are_refused_before_they_are_read():
    for name, size in [("big.xml", 300_000_000), ("big.prototxt", 20_000_000)]:
        with Path(name).open("wb") as sparse:
            sparse.truncate(size)
        assert "limit" in refusal("inspect", name)
    member = tarfile.TarInfo("lib0.o")
    member.size = 5 << 30
    Path("big.tar").write_bytes(gzip.compress(member.tobuf()))
    assert "limit of 4 GiB" in refusal("inspect", "big.tar")
