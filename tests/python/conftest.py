import os
import sys
from pathlib import Path

import models
import pytest
from edge_tpu import DELEGATE
from processes import wait_for
from program import ROOT, TEST_MODULES, call

from bench import rigs
from bench.boards import Board

# Before any test imports a runtime: these switch off ONNX Runtime's and OpenVINO's telemetry.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}
# The machine's own settings of these libraries would be part of every record.
for inherited in [name for name in os.environ if name.startswith(("OPENBLAS_", "MKL_", "OMP_"))]:
    del os.environ[inherited]
os.environ["VK_ICD_FILENAMES"] = str(next(ROOT.glob(".deps/mesa-lavapipe/share/vulkan/icd.d/*")))


@pytest.fixture(autouse=True)
def _own_folder_and_store(tmp_path, monkeypatch):
    monkeypatch.setenv("INFERMETER_CACHE", str(tmp_path.parent / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INFERMETER_DB", str(tmp_path / "results.db"))
    monkeypatch.setenv("INFERMETER_LOCKS", str(tmp_path / "locks"))


@pytest.fixture
def test_modules(monkeypatch):
    monkeypatch.setenv("INFERMETER_MODULES", str(TEST_MODULES))
    models.relu()


@pytest.fixture
def stand_in_gpu(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(TEST_MODULES))
    gpu = Board(Path("gpu"))
    gpu.files(".", clock_mhz=345, celsius=51)
    return gpu


@pytest.fixture
def corpus():
    if "INFERMETER_CORPUS" not in os.environ:
        pytest.skip("INFERMETER_CORPUS is not set")
    return Path(os.environ["INFERMETER_CORPUS"])


@pytest.fixture
def scripted(monkeypatch):
    for name, value in rigs.scripted_runtime(Path("scripted")).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def sshd(tmp_path):
    # The tests of one process share the board's cache, and so the upload of the runtimes.
    with rigs.Sshd(Path("board"), INFERMETER_CACHE=str(tmp_path.parent / "board-cache")) as server:
        yield server


@pytest.fixture
def nats():
    with rigs.Nats(Path("nats")) as server:
        yield server


@pytest.fixture
def agent(nats):
    with rigs.Agent(Path("one"), nats.url, "--allow", "libraries,options") as running:
        yield running


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tvm")
    with rigs.Tvm(folder / "tracker", "rpc_tracker") as running:
        flags = ("--tracker", f"{rigs.LOOPBACK}:{running.port}", "--key", "phone")
        with rigs.Tvm(
            folder / "server", "rpc_server", *flags, TVM_NUM_THREADS="2"
        ) as running.server:
            wait_for(lambda: call("devices", "--on", f"{running.url}/phone").returncode == 0)
            yield running


@pytest.fixture
def coral(monkeypatch, tmp_path):
    compiler = tmp_path / "bin" / "edgetpu_compiler"
    compiler.parent.mkdir()
    script = Path(__file__).with_name("stand_in_compiler.py")
    compiler.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", f"{compiler.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(DELEGATE.parent))
    monkeypatch.setenv("INFERMETER_CACHE", str(tmp_path / "cache"))
    return compiler


@pytest.fixture
def usbmon(coral, monkeypatch):
    Path("usbmon").touch()
    monkeypatch.setenv("LD_PRELOAD", str(TEST_MODULES / "usbmon.so"))
