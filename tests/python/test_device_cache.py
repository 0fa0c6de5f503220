"""What boards and agents keep, and what reaches them."""

import shutil
import signal
import stat
from pathlib import Path

import models
import onnx
import pytest
from processes import wait_for
from program import QUICK, SITE_PACKAGES, UNRULY, Background, failure, record, records

from bench import rigs


class Device:
    def __init__(self, flags, cache):
        self.flags, self.cache = flags, cache

    def model_bytes(self):
        return sum(file.stat().st_size for file in (self.cache / "models").iterdir())


@pytest.fixture(params=["ssh", "fleet"])
def device(request, tmp_path):
    if request.param == "ssh":
        return Device(request.getfixturevalue("sshd").flags(), tmp_path.parent / "board-cache")
    folder = request.getfixturevalue("agent").folder
    return Device(request.getfixturevalue("nats").flags(), folder / "cache")


def zero_out(file, offset):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(bytes(8000))


def test_a_model_from_a_hubs_cache_travels_and_is_sent_again_once_damaged(device):
    Path("blobs").mkdir()
    Path("snapshot").mkdir()
    models.with_external_data()
    for blob, name in (("blobs/1a", "model.onnx"), ("blobs/2b", "weights.bin")):
        Path("snapshot", name).symlink_to(".." / Path(name).rename(blob))
    flags = ("snapshot/model.onnx", "--runtime", "onnxruntime,openvino", "--precision", "fp32")
    assert records(*flags, *device.flags)[1]["output_check"]["passed"]

    weights = Path("blobs/2b").read_bytes()
    [kept] = [file for file in device.cache.glob("models/*") if file.read_bytes() == weights]
    zero_out(kept, 4000)
    assert record(flags[0], *device.flags)["remote"]["uploaded_bytes"] == len(weights)
    assert kept.read_bytes() == weights
    for path in (kept, *device.cache.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_sweep_of_more_than_the_cache_holds_keeps_to_its_size(device):
    files = [models.dense(f"{value}.onnx", size=500, value=value) for value in range(4)]
    flags = (*files, "--repetitions", "1", "--cache-size", "2.5MB", *device.flags)
    assert [each["status"] for each in records(*flags, command="sweep")] == ["ok"] * 4
    assert 0 < device.model_bytes() <= 2_500_000
    assert "raise --cache-size" in failure(files[0], "--cache-size", "100kB", *device.flags)


def test_a_model_that_the_cache_cannot_hold_costs_only_its_own_point(device):
    files = [models.dense("small.onnx", size=8), models.dense("large.onnx", size=500)]
    flags = (*files, "--repetitions", "1", *device.flags)
    small, large = records(*flags, "--cache-size", "500kB", command="sweep", status=1)
    assert (small["status"], "--cache-size" in large["error"]) == ("ok", True)
    retried = records(*flags, "--retry-failed", command="sweep")
    assert [each["status"] for each in retried] == ["ok", "ok"]


def test_a_client_cannot_raise_an_agents_cache_size(nats):
    with rigs.Agent(Path("one"), nats.url, "--cache-size", "1kB"):
        error = failure(models.dense(), "--cache-size", "1GB", *nats.flags())
    assert "raise the agent's own --cache-size" in error


def test_a_boards_damaged_program_is_sent_again(sshd, tmp_path):
    record(models.relu(), *sshd.flags())
    workers = tmp_path.parent.glob("board-cache/installs/*/bin/infermeter-worker")
    zero_out(next(workers), 0)
    assert record("model.onnx", *sshd.flags())["status"] == "ok"


def test_a_damaged_file_on_a_fleets_server_is_sent_again(nats, agent):
    digest = record(models.dense(), *nats.flags())["model"]["digest"]
    size = Path("model.onnx").stat().st_size
    (agent.folder / "cache/models" / digest).unlink()
    nats.publish(f"infermeter.files.{digest}.0", bytes(size))
    assert record("model.onnx", *nats.flags())["remote"]["uploaded_bytes"] == size
    assert "dropped or damaged a file" in agent.log()


def test_an_interrupt_leaves_no_job_on_a_board_or_an_agent(test_modules, sshd, agent, nats):
    hang = (
        "run",
        "model.onnx",
        *UNRULY,
        *QUICK,
        "--option",
        "act=hang-later",
        "--min-samples",
        100,
    )
    for place, flags in ((sshd, sshd.flags()), (agent, nats.flags())):
        jobs = Path("../board-cache/jobs" if place is sshd else "one/cache/jobs")
        with Background(*hang, *flags) as client:
            wait_for((place.folder / "hanging").exists)
            assert list(jobs.iterdir())
            (client if place is sshd else agent).process.send_signal(signal.SIGINT)
            wait_for(lambda jobs=jobs: not list(jobs.iterdir()))


def test_a_boards_limit_on_file_size_is_named_and_leaves_nothing(sshd):
    record(models.relu(), *sshd.flags())
    (sshd.folder / "rc").write_text("ulimit -f 100")
    assert "File too large" in failure(models.dense(size=500, value=-1), *sshd.flags())
    assert not list(Path("../board-cache/jobs").iterdir())


def custom_operator():
    """Saves a model that needs a library, and gives the path of a copy of that."""
    model = models.build("(string[2] x) => (string[2] y) { y = ai.onnx.contrib.StringUpper(x) }")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.contrib", 1))
    onnx.save(model, "model.onnx")
    [library] = SITE_PACKAGES.glob("onnxruntime_extensions/_extensions_pydll*.so")
    return Path(shutil.copy(library, "."))


def test_a_library_of_operators_travels_unless_the_device_has_it_at_that_path(device):
    library = custom_operator()
    for path, travels in ((library.absolute(), False), (library, True)):
        result = record("model.onnx", "--option", f"custom_ops={path}", *device.flags)
        assert result["requested"]["options"] == {"custom_ops": str(path)}
        assert (result["remote"]["uploaded_bytes"] >= library.stat().st_size) == travels
