import os
from pathlib import Path

import pytest

# Before any test imports ONNX Runtime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def _own_folder_and_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INFERMETER_DB", str(tmp_path / "results.db"))


@pytest.fixture
def corpus():
    if "INFERMETER_CORPUS" not in os.environ:
        pytest.skip("INFERMETER_CORPUS is not set")
    return Path(os.environ["INFERMETER_CORPUS"])
