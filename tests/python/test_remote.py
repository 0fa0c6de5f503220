"""What holds both over SSH and on a fleet."""

import os
from pathlib import Path

import models
import numpy as np
import pytest
from program import UNRULY, call, document, record, records, refusal

from bench import rigs


class Remote:
    def __init__(self, server, name):
        self.server, self.name, self.flags = server, name, server.flags()


@pytest.fixture(params=["ssh", "fleet"])
def remote(request, test_modules):
    if request.param == "ssh":
        sshd = request.getfixturevalue("sshd")
        return Remote(sshd, f"board:{sshd.port}")
    request.getfixturevalue("agent")
    return Remote(request.getfixturevalue("nats"), "one")


def fields(value):
    """Which are there, and which are null."""
    if isinstance(value, dict):
        return {
            key: fields(each) for key, each in value.items() if key not in ("p90", "p99", "missing")
        }
    return value is None


def test_a_record_is_that_of_a_local_run_and_names_its_device(remote):
    file = Path(models.with_external_data()).rename("it's $(touch hacked); `id` *.onnx")
    np.save("x.npy", np.ones(record(file)["inputs"][0]["shape"], np.float32))
    for runtime in ("onnxruntime", "openvino"):
        arguments = (file, "--runtime", runtime, "--input", "x.npy", "--precision", "fp32")
        here, there = record(*arguments), record(*arguments, *remote.flags)
        network = there.pop("remote")
        assert fields(there) == fields(here)
        assert [there[key] for key in ("model", "inputs", "outputs")] == [
            here[key] for key in ("model", "inputs", "outputs")
        ]
        assert (there["target"], network["devices"]) == (remote.flags[1], [remote.name])
    assert network["uploaded_bytes"] == 0
    assert not list(Path().glob("**/hacked"))


def test_every_command_that_measures_works(remote):
    models.convolution()
    flags = ("model.onnx", *remote.flags)
    compared = records(*flags, "--runtime", "onnxruntime,openvino", command="compare")
    assert compared[1]["versus_baseline"]["ratio"] > 0
    assert compared[1]["output_check"]["passed"]
    for how in ((), ("--isolated",)):
        [result] = records(*flags, *how, command="layers")
        assert sum(layer["macs"] or 0 for layer in result["layers"]) == result["model"]["macs"]
    sweep = (*flags, "--layers", "--repetitions", "2", "--threads", "1,2")
    for reused in (False, True):
        for result in records(*sweep, command="sweep"):
            assert (result["reused"], len(result["sweep"]["visits"])) == (reused, 2)
            assert result["corrected_ms"] > 0
            assert result["layers"]
            assert result["remote"]["devices"] == [remote.name]
    assert document("devices", *remote.flags)["platform"]["cores"] == os.cpu_count()


@pytest.mark.real_time
def test_energy_is_sampled_on_the_device(test_modules, sshd, nats):
    meter = ("--meter", "while sleep 0.01; do echo $(cat watts).00$(date +%N); done")
    with rigs.Agent(Path("one"), nats.url, *meter) as agent:
        (sshd.folder / "watts").write_text("3\n")
        (agent.folder / "watts").write_text("5\n")
        over_ssh = record("model.onnx", *sshd.flags(), *meter)
        on_fleet = record("model.onnx", *nats.flags(), "--energy")
    assert over_ssh["energy"]["mean_watts"] == pytest.approx(3, abs=0.01)
    assert on_fleet["method"]["meter"] == "meter"
    assert on_fleet["energy"]["mean_watts"] == pytest.approx(5, abs=0.01)


@pytest.mark.real_time
def test_a_slow_network_is_reported_apart(remote):
    ten_ms = ("model.onnx", *UNRULY, "--option", "act=10ms")
    assert record(*ten_ms, *remote.flags)["latency_ms"]["min"] == pytest.approx(10, rel=0.02)
    with rigs.Line(remote.server.port, delay=0.03) as line:
        result = record(*ten_ms, *remote.server.flags(port=line.port))
    # A slow line leaves time for few calls, and a busy machine can delay half of them.
    assert result["latency_ms"]["min"] == pytest.approx(10, rel=0.02)
    assert result["latency_ms"]["median"] < 30
    assert remote.name == "one" or result["remote"]["round_trip_ms"] >= 60


@pytest.mark.real_time
def test_a_hang_and_a_crash_each_cost_one_point(remote):
    acts = ("--option", "act=hang-later,crash-later,calm", "--timeout", "2s")
    hang, crash, calm = records(
        "model.onnx",
        *UNRULY,
        *acts,
        *remote.flags,
        "--min-samples",
        "100",
        command="sweep",
        status=1,
    )
    assert hang["error"].startswith("timed out: an inference did not finish within 2")
    assert crash["error"].startswith(
        "crashed during an inference: the worker was killed by signal 11"
    )
    assert calm["status"] == "ok"


def test_a_model_is_sent_once(remote):
    models.dense(size=1500, value=os.getpid() + len(remote.name))
    size = Path("model.onnx").stat().st_size
    record(models.relu("small.onnx"), *remote.flags)
    with rigs.Line(remote.server.port) as line:
        flags = remote.server.flags(port=line.port)
        first, second = records("model.onnx", "--threads", "1,2", *flags)
        third = record("model.onnx", *flags)
    assert [each["remote"]["uploaded_bytes"] for each in (first, second, third)] == [size, 0, 0]
    assert size < line.bytes_sent < 1.1 * size


def test_a_target_that_cannot_be_reached_fails_its_own_points():
    nowhere = f"{rigs.LOOPBACK}:{rigs.free_port()}"
    targets = f"local,ssh://{nowhere},fleet://{nowhere}/k,tvm-rpc://{nowhere}/k,tvm-rpc://{nowhere}"
    here, *others = records(models.relu(), "--on", targets, "--ssh-config", "/dev/null", status=1)
    assert here["status"] == "ok"
    assert [
        each["error"].startswith("cannot connect to ") and nowhere in each["error"]
        for each in others
    ] == [True] * 4
    for command in (("sweep", "model.onnx", "--on"), ("devices", "--on")):
        assert nowhere in document(*command, f"fleet://{nowhere}/k", status=1)["error"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--on", "ssh://-oProxyCommand=id"), "is not a host's name"),
        (("--on", "ssh://a;id"), "is not a host's name"),
        (("--on", "ssh://$(id)@board"), "is not a user's name"),
        (("--on", "ssh://board:99999"), "is not a port"),
        (("--on", "fleet://farm:4222"), "needs a key"),
        (("--on", "fleet://farm:4222/a.>"), "is not a key"),
        (("--on", "fleet://me:secret@farm:4222/k"), "NATS_PASSWORD"),
        (("--on", "ssh://board", "--ssh-config", "absent"), "cannot read absent"),
        (("--on", "ssh://board", "--runtime", "onnxruntime=all"), "this machine's installs"),
        (("--on", "tvm-rpc://phone:9190/k", "--energy"), "--energy"),
        (("--on", "tvm-rpc://phone:9190/k", "--pin-clocks"), "--pin-clocks"),
        (("--on", "tvm-rpc://phone:9190/k", "--runtime", "openvino"), "cannot run"),
    ],
)
def test_a_wrong_target_is_refused_before_it_is_contacted(flags, words):
    error = refusal("run", models.relu(), *flags)
    assert words in error
    assert "secret" not in error


def test_what_one_machine_cannot_do_is_refused():
    assert "in place" in refusal("layers", models.relu(), "--on", "tvm-rpc://phone:9190/k")
    assert "one machine" in refusal("compare", "model.onnx", "--on", "local,ssh://board")
    Path("plan.toml").write_text('models = ["model.onnx"]\nssh-config = "plan.toml"\n')
    assert "ssh-config" in call("sweep", "plan.toml").stderr
