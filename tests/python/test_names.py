"""Names that hold the characters which part a flag's values."""

import models
import numpy as np
import onnx
from program import call, record, records, refusal


def odd_names():
    model = models.build("(float[1, S, 8] x, float[1] k) => (float[1, S, 8] y) { y = Mul(x, k) }")
    for position, name in enumerate(("p,q", "a=b")):
        model.graph.input[position].name = model.graph.node[0].input[position] = name
    for port in (model.graph.input[0], model.graph.output[0]):
        port.type.tensor_type.shape.dim[1].dim_param = "max(1,n)=t"
    onnx.save(model, "odd.onnx")
    return "odd.onnx"


def test_shapes_dimensions_and_inputs_are_matched_against_the_models_names():
    results = records(odd_names(), "--shape", "p,q=1x5x8,1x6x8,a=b=1", "--input", "a=b=1")
    assert [each["inputs"][0]["shape"] for each in results] == [[1, 5, 8], [1, 6, 8]]
    assert results[0]["requested"]["inputs"] == {"a=b": "1"}
    assert record("odd.onnx", "--dim", "max(1,n)=t=3")["inputs"][0]["shape"] == [1, 3, 8]


def test_a_name_that_no_model_has_is_still_refused():
    assert "--shape" in refusal("run", odd_names(), "--shape", "p,r=1x5x8")


def test_a_path_may_hold_an_equals_sign():
    np.save("lr=0.1.npy", models.ones(1, 8))
    for given in ("./lr=0.1.npy", "x=lr=0.1.npy"):
        assert record(models.relu(), "--input", given)["inputs"][0]["source"].startswith("given")


def test_run_shows_its_outputs_and_folds_like_inputs():
    names = [f"past{i}" for i in range(12)]
    inputs = ", ".join(f"float[1, 4] {name}" for name in names)
    model = models.save(
        f"({inputs}) => (float[1, 48] y) {{ y = Concat<axis=1>({', '.join(names)}) }}"
    )
    lines = [
        line.split(None, 1) for line in call("run", model, "--budget", "1ms").stdout.splitlines()
    ]
    assert [line[1] for line in lines if line and line[0] in ("input", "output")] == [
        "past0 and 11 more like it: float32 1x4, uniform in (0, 1)",
        "y: float32 1x48",
    ]
