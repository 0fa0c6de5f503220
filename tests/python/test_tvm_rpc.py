"""Stock trackers and servers of TVM."""

import os
import tarfile
from pathlib import Path

import models
import pytest
from processes import wait_for
from program import Background, call, document, failure, record, records

from bench import rigs


@pytest.fixture
def server():
    with rigs.Tvm(Path("server"), "rpc_server") as running:
        yield running


def test_a_tracker_lends_its_one_device_to_every_command(tracker):
    flags = (models.convolution(), "--on", f"{tracker.url}/phone")
    result = record(*flags)
    assert (result["runtime"]["name"], result["output_check"]["passed"]) == ("tvm", True)
    assert result["remote"]["devices"] == [f"{rigs.LOOPBACK}:{tracker.server.port}"]
    assert (result["platform"]["host"], result["platform"]["memory_bytes"]) == ("phone", None)
    for field in ("load_ms", "first_run_ms", "cpu_ms", "memory_mb", "conditions"):
        assert (result[field], "TVM RPC" in result["missing"][field]) == (None, True)

    compared = records(
        *flags, "--on", "local", "--runtime", "tvm", "--threads", "1,2", command="compare"
    )
    assert [(each["threads"], each["memory_mb"] is None) for each in compared] == [
        (1, True),
        (1, False),
        (2, True),
        (2, False),
    ]
    [swept] = records(*flags, "--fresh-workers", "--repetitions", "3", command="sweep")
    assert [visit["load_ms"] for visit in swept["sweep"]["visits"]] == [None] * 3
    [cut] = records(models.relu("relu.onnx"), *flags[1:], "--isolated", command="layers")
    assert cut["layers"][0]["ms"] > 0

    assert "thread count of 2, although 3" in failure(*flags, "--threads", "3")
    assert "'opencl' is not available on the TVM server" in failure(
        "relu.onnx", *flags[1:], "--device", "opencl"
    )
    assert "its keys are: phone" in failure("model.onnx", "--on", f"{tracker.url}/fone")
    assert "a tracker is tvm-rpc://HOST:PORT/KEY" in failure("model.onnx", "--on", tracker.url)


@pytest.mark.real_time
def test_a_server_times_the_calls_itself_and_links_an_archive(server):
    assert call("compile", models.relu(), "--runtime", "tvm", "--save", "model.tar").returncode == 0
    with rigs.Line(server.port, delay=0.005) as line:
        result = record("model.tar", "--on", f"tvm-rpc://{rigs.LOOPBACK}:{line.port}")
    assert result["compiled_with"].endswith("by the server")
    assert result["latency_ms"]["median"] < 1 < 10 <= result["remote"]["round_trip_ms"]
    assert "a server without one" in failure("model.tar", "--on", f"{server.url}/key")
    assert document("devices", "--on", server.url)["runtimes"][0]["devices"] == ["cpu"]


def test_a_board_of_another_kind_gets_its_own_code(server):
    flags = (models.relu(), "--on", server.url, "--option")
    android = failure(*flags, "mtriple=aarch64-linux-android")
    assert "TVM_NDK_CC" in android
    assert "failed on the TVM server" in failure(
        *flags, "mtriple=aarch64-linux-gnu,mcpu=cortex-a72"
    )
    machines = set()
    for file in filter(tarfile.is_tarfile, Path(os.environ["INFERMETER_CACHE"]).glob("tvm/*.so")):
        with tarfile.open(file) as archive:
            machines |= {
                archive.extractfile(each).read(20)[18]
                for each in archive
                if each.name.endswith(".o")
            }
    aarch64 = 183
    assert aarch64 in machines


@pytest.mark.real_time
@pytest.mark.parametrize("fault", ["hang", "drop"])
def test_a_hang_and_a_dropped_line_have_their_own_errors_and_free_the_server(server, fault):
    with rigs.Line(server.port) as line:
        flags = (
            models.dense(size=512),
            "--on",
            f"tvm-rpc://{rigs.LOOPBACK}:{line.port}",
            "--timeout",
            "2s",
        )
        record(*flags)
        loads = server.log().count("load_module")
        with Background("run", *flags, "--min-samples", "1000000", "--budget", "1s") as run:
            wait_for(lambda: server.log().count("load_module") >= loads + 2)
            line.mute() if fault == "hang" else line.drop()
            [result] = run.results(status=1)
        assert result["error"].startswith(
            "timed out" if fault == "hang" else "lost the connection to the TVM server"
        )
        record(*flags)


def test_a_line_that_drops_at_any_kind_of_request_is_called_lost(server):
    # TVM's RPCCode, which follows a packet's length.
    start, call_function, copy_from, copy_to, find, free, wait, allocate = 2, 3, 6, 7, 9, 10, 15, 17

    with rigs.Line(server.port) as line:
        flags = (models.relu(), "--on", f"tvm-rpc://{rigs.LOOPBACK}:{line.port}")

        def error_at(code):
            line.drops_at = lambda request: request[8:12] == code.to_bytes(4, "little")
            return failure(*flags)

        assert "it closed the connection" in error_at(start)
        for code in (call_function, copy_from, copy_to, find, free, wait, allocate):
            assert error_at(code).startswith("lost the connection to the TVM server")
        line.drops_at = lambda request: b"RPCTimeEvaluator" in request
        assert failure(*flags).endswith("during an inference: it crashed, or the line dropped")


def test_a_tracker_s_device_times_the_trials_of_tuning(tracker):
    flags = ("--on", f"{tracker.url}/phone", "--option", "tune=300ms")
    result = record(models.dense(size=24), *flags)
    assert "1 of 1 kernels tuned" in result["compiled_with"]
    assert result["output_check"]["passed"]
