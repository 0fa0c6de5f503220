"""The built-in networks on each runtime. Target: every output check passes."""

import json
import subprocess

from bench.harness import COMMAND, infermeter

SMALLER = ["squeezenet_v1.1", "mobilenet", "resnet-18"]


def measure() -> bool:
    listing = json.loads(subprocess.check_output([COMMAND, "networks", "--json"]))
    every = [network["name"] for network in listing["networks"]]
    met = True
    for runtime, precision, networks in [
        ("onnxruntime", "fp32", every),
        ("openvino", "fp32", every),
        ("opencv", "fp32", SMALLER),
        ("tvm", "fp32", SMALLER),
        ("onnxruntime", "fp16", SMALLER),
    ]:
        flags = ("--runtime", runtime, "--precision", precision, "--budget", "1ms")
        records = infermeter("run", *networks, *flags, check=False)
        errors = {record["model"]["name"]: record["error"] for record in records if record["error"]}
        checks = [record["output_check"] for record in records if "output_check" in record]
        largest = max((check["max_relative_error"] or 0 for check in checks), default=None)
        print(
            f"{runtime}, {precision}: {len(records) - len(errors)} of {len(networks)} ran,"
            f" {sum(check['passed'] is True for check in checks)} were checked and passed,"
            f" largest error {largest}",
            *(f"\n  {name}: {error}" for name, error in errors.items()),
            flush=True,
        )
        met = met and not errors and all(check["passed"] for check in checks)
    return met
