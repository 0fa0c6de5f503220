"""`selftest` on this machine, and on one with a fault that it must name."""

from pathlib import Path

import infermeter
import pytest
from program import TEST_MODULES, UNRULY, call, document, refusal

from bench import boards

pytestmark = pytest.mark.real_time
ONE_RUNTIME = ("--runtime", "onnxruntime", "--device", "cpu")


def checks(*arguments, status=0):
    return {
        each["name"]: each for each in document("selftest", *arguments, status=status)["checks"]
    }


def failed(found):
    return {name: each["detail"] for name, each in found.items() if each["status"] == "failed"}


def test_each_runtime_is_checked_and_nothing_is_stored():
    found = {each["name"]: each["status"] for each in infermeter.selftest(device="cpu")}
    for runtime in ("litert", "onnxruntime", "openvino", "tvm"):
        assert found[f"{runtime} cpu"] == "passed"
    assert found["clock"] == "passed"
    assert {"scaling", "throttling"} < set(found)
    assert not Path("results.db").exists()


def test_a_wrong_output_fails_by_name(test_modules):
    done = call("selftest", *UNRULY, "--device", "cpu")
    assert done.returncode == 1
    assert done.stdout.startswith("failed   unruly cpu")
    assert "the selftest failed: unruly cpu" in done.stderr
    assert "infermeter 0.1.0 on" in done.stdout


def test_a_clock_that_jumps_fails_by_name(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(TEST_MODULES / "jumping-clock.so"))
    assert "it jumped by 30" in failed(checks(*ONE_RUNTIME, status=1))["clock"]


def test_a_stuck_sensor_and_throttling_fail_by_name():
    board = boards.nano()
    board.files("class/hwmon/hwmon1", name="rpi_volt", in0_lcrit_alarm=1)
    found = failed(checks(*ONE_RUNTIME, "--sysfs", "sys", status=1))
    assert "is stuck" in found["sensor jetson"]
    assert "under-voltage" in found["throttling"]


def test_a_sensor_that_moves_but_not_with_the_load_fails():
    wobble = "while :; do echo 5.00; sleep 0.05; echo 5.01; sleep 0.05; done"
    found = failed(checks(*ONE_RUNTIME, "--meter", wobble, status=1))
    assert "may not cover this device" in found["sensor meter"]


def test_a_board_is_checked_over_ssh(sshd):
    printed = call("selftest", *ONE_RUNTIME, *sshd.flags()).stdout
    assert "passed   onnxruntime cpu" in printed
    assert "passed   clock" in printed
    assert "/board-cache/installs" in printed
    assert "one value of --threads" in refusal("selftest", "--threads", "1,2")
    assert "ssh:// or fleet://" in refusal("selftest", "--on", "tvm-rpc://127.0.0.1:9")
