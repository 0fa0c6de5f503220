"""What an installed wheel must do. tools/platforms.py runs it in a fresh system."""

import json
import subprocess
import sys
from pathlib import Path

import infermeter

PREFIX = Path(sys.prefix)


def output_of(*command):
    return subprocess.check_output(command, text=True)


for model, runtime in (("chain2.onnx", "onnxruntime"), ("chain.tflite", "litert")):
    printed = output_of(PREFIX / "bin/infermeter", "run", model, "--budget", "1ms", "--json")
    [result] = json.loads(printed)["results"]
    assert (result["status"], result["runtime"]["name"]) == ("ok", runtime)
    assert Path(result["runtime"]["library"]).is_relative_to(PREFIX)
    print(f"{model}: {result['latency_ms']['median']:.3f} ms on {runtime}")

with infermeter.Session() as session:
    assert session.measure("nb201:1").corrected_ms > 0
    assert "pip install openvino" in session.measure("nb201:1", runtime="openvino").error
for command, file in (("report", "page.html"), ("export", "all.xlsx")):
    output_of(PREFIX / "bin/infermeter", command, file)
    assert Path(file).stat().st_size > 1000
assert "measure-io" in output_of(PREFIX / "bin/infermeter-legacy", "--help")
assert "_infermeter" in output_of(PREFIX / "bin/infermeter", "completion")
assert (PREFIX / "share/man/man1/infermeter.1").exists()

assert (PREFIX / "share/infermeter/boards/aarch64/bin/infermeter-worker").exists()
checks = {check["name"]: check["status"] for check in infermeter.selftest()}
assert checks["onnxruntime cpu"] == checks["litert cpu"] == "passed", checks
