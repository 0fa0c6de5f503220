"""ExecuTorch's programs."""

import random
from pathlib import Path

import models
import numpy as np
import programs
import pytest
from program import call, document, failure, record, records, refusal, warnings


def test_a_delegated_program_computes_as_its_onnx_twin_and_names_its_backend():
    graph = "(float[1, 24] x) => (float[1, 8] y) { d = MatMul(x, w) y = Neg(d) }"
    twin = models.save(graph, w=programs.WEIGHTS.T)
    old, new = records(twin, programs.delegated(), command="compare")
    assert (new["runtime"]["name"], new["runtime"]["settings"]) == (
        "executorch",
        {"backends": "XnnpackBackend"},
    )
    assert (
        new["similarity"]["outputs"][0]["sqnr_db"] is None
        or new["similarity"]["outputs"][0]["sqnr_db"] > 100
    )
    assert new["similarity"]["cosine"] == pytest.approx(1)
    assert [new["model"][key] for key in ("macs", "parameters")] == [old["model"]["macs"], 24 * 8]
    assert "no_backend" not in warnings(new)


def test_its_layers_are_the_delegates_kernels_and_its_own_operators():
    [result] = records(programs.delegated(), command="layers")
    rows = [(layer["op"], layer["macs"], layer["kind"]) for layer in result["layers"]]
    assert rows == [("FullyConnected", 24 * 8, "nodes"), ("neg", None, "nodes")]


def test_a_method_is_a_signature_and_a_program_without_a_backend_is_called_slow():
    file = programs.save("two.pte", [programs.square("other"), programs.negation()])
    assert document("inspect", file)["signature"] == "forward"
    result = record(file, "--signature", "other")
    assert result["model"]["macs"] * result["batch"] == 8**3
    assert "no_backend" in warnings(result)
    Path("results.db").unlink()
    assert "it has other, forward" in refusal("run", file, "--signature", "backward")


def test_a_tensor_with_its_channels_last_has_the_same_values():
    np.save("x.npy", np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4))
    twin = models.save("(float[1, 2, 3, 4] input0) => (y) { y = Neg(input0) }")
    file = programs.save("last.pte", [programs.negation(order=[0, 2, 3, 1])])
    assert (
        records(twin, file, "--input", "x.npy", command="compare")[1]["similarity"]["cosine"] == 1
    )


def test_a_dynamic_input_may_be_smaller_than_its_bound():
    file = programs.save("bounded.pte", [programs.negation(shape_dynamism="DYNAMIC_BOUND")])
    assert record(file, "--shape", "1x2x3x2")["outputs"][0]["shape"] == [1, 2, 3, 2]
    assert "cannot load" in failure(file, "--shape", "1x2x3x9")


def test_a_missing_backend_is_named():
    assert "needs the backend CoreMLBackend" in failure(programs.delegated(backend="CoreMLBackend"))


def test_a_truncated_or_damaged_program_is_refused():
    whole = Path(programs.delegated()).read_bytes()
    for size in (10, 300, len(whole) - 40):
        Path("cut.pte").write_bytes(whole[:size])
        assert "truncated" in refusal("run", "cut.pte")
    chance = random.Random(0)
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice((0, 9, 127, 255))
        Path("damaged.pte").write_bytes(damaged)
        assert call("inspect", "damaged.pte").returncode in (0, 2)


def test_a_real_network_is_the_same_with_and_without_xnnpack(corpus, sshd):
    files = sorted(corpus.glob("executorch/*.pte"))
    plain, delegated = records(*files, "--layers", *sshd.flags(), command="compare")
    assert delegated["similarity"]["cosine"] == pytest.approx(1)
    for result in (plain, delegated):
        assert sum(layer["macs"] or 0 for layer in result["layers"]) == plain["model"]["macs"]
