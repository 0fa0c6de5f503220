"""Other machines, which are real servers on loopback."""

import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

from bench import rigs
from bench.harness import BUILD, COMMAND, convolution_chain, infermeter, one_operator_model, parse


@contextlib.contextmanager
def board_and_fleet(name: str) -> Iterator[tuple[rigs.Sshd, rigs.Nats, rigs.Agent]]:
    with (
        rigs.Sshd(Path(f"{name}-board")) as sshd,
        rigs.Nats(Path(f"{name}-nats")) as nats,
        rigs.Agent(Path(f"{name}-agent"), nats.url, "--allow", "libraries,options") as agent,
    ):
        yield sshd, nats, agent


def network_delay() -> bool:
    """Target: a call of 10 ms reads within 2%."""
    modules = BUILD / "test-modules"
    ten_ms = (one_operator_model(), "--runtime", f"unruly={modules}", "--option", "act=10ms")
    medians = []
    with (
        mock.patch.dict(os.environ, INFERMETER_MODULES=str(modules)),
        board_and_fleet("delay") as (sshd, nats, _),
    ):
        for server in (sshd, nats):
            for delay in (0, 0.05):
                with rigs.Line(server.port, delay) as line:
                    [record] = infermeter("run", *ten_ms, *server.flags(port=line.port))
                medians.append(record["latency_ms"]["median"])
                print(f"{record['target']}, {2e3 * delay:.0f} ms more: {medians[-1]:.4f} ms")
    return all(abs(median - 10) <= 0.2 for median in medians)


def tvm_rpc() -> bool:
    """Target: within 10% of local, in alternation."""
    with rigs.Tvm(Path("tracker"), "rpc_tracker") as tracker:
        flags = ("--tracker", f"{rigs.LOOPBACK}:{tracker.port}", "--key", "board")
        with rigs.Tvm(Path("server"), "rpc_server", *flags):
            target = f"{tracker.url}/board"
            listing = [str(COMMAND), "devices", "--on", target]
            rigs.await_true(lambda: not subprocess.run(listing, capture_output=True).returncode)
            both = ("--runtime", "tvm", "--on", f"local,{target}", "--budget", "10s")
            ratios = []
            for model in (convolution_chain(2, 14), "squeezenet_v1.1"):
                here, there = infermeter("compare", model, *both)
                ratios.append(there["versus_baseline"]["ratio"])
                print(f"{model}: {here['latency_ms']['median']:.1f} ms", there["versus_baseline"])
    return all(abs(ratio - 1) <= 0.1 for ratio in ratios)


def table_of(megabytes: int) -> str:
    """A model that is all weights."""
    model = parse("(int64[1] x) => (float[1, 250] y) { y = Gather(w, x) }")
    weights = np.random.default_rng(0).random((1000 * megabytes, 250), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    name = f"table{megabytes}"
    onnx.save(model, f"{name}.onnx", save_as_external_data=True, location=f"{name}.bin")
    return f"{name}.onnx"


def carriers_mb(process: int) -> dict[str, float]:
    """Anonymous memory of it and its descendants, apart from the workers that load the model."""
    folder = Path(f"/proc/{process}")
    try:
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        children = " ".join(file.read_text() for file in folder.glob("task/*/children"))
        found = {status["Name"].strip(): int(status["RssAnon"].split()[0]) / 1e3}
    except (OSError, KeyError):
        return {}
    for child in children.split():
        found |= carriers_mb(int(child))
    return {name: size for name, size in found.items() if "-work" not in name}


def upload(model: str, flags: tuple[str, ...], device: int) -> tuple[list[int], float, float]:
    """The bytes sent for two points, and the most memory on the host and on the device."""
    command = [str(COMMAND), "run", model, "--threads", "1,2", "--budget", "1ms", *flags]
    here = there = 0.0
    with Path("upload.json").open("w") as output:
        host = subprocess.Popen([*command, "--json", "--db", "bench.db"], stdout=output)
        while host.poll() is None:
            here = max(here, sum(carriers_mb(host.pid).values()))
            there = max(there, sum(carriers_mb(device).values()))
            time.sleep(0.01)
    records = json.loads(Path("upload.json").read_text())["results"]
    print(f"{records[0]['target']}, {model}: {records[0]['remote']['upload_ms']:.0f} ms", end=", ")
    return [record["remote"]["uploaded_bytes"] for record in records], here, there


def large_model() -> bool:
    """Targets: ten times the model takes under 20 MB more memory, and it is sent once."""
    met = True
    small, large = table_of(50), table_of(500)
    with board_and_fleet("large") as (sshd, nats, agent):
        for flags, device in ((sshd.flags(), sshd), (nats.flags(), agent)):
            memory = []
            for megabytes, model in ((50, small), (500, large)):
                sent, here, there = upload(model, flags, device.process.pid)
                print(f"sent {sent}; {here:.1f} MB on the host, {there:.1f} MB on the device")
                met = met and sent[0] >= 1e6 * megabytes and sent[1] == 0
                memory.append(np.array([here, there]))
            met = met and max(memory[1] - memory[0]) < 20
    return met


def throughput() -> bool:
    """Target: 50 agents, whose points each sleep for 1 s, reach 90% of 50 points a second."""
    count, points = 50, 2000
    name = "sleep_ms_1000"
    onnx.save(parse(f"(float[N, 4] {name}) => (float[N, 4] y) {{ y = Relu({name}) }}"), "1s.onnx")
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, rigs.scripted_runtime(Path("scripted"))))
        nats = stack.enter_context(rigs.Nats(Path("farm")))
        for number in range(count):
            stack.enter_context(rigs.Agent(Path(f"agent{number}"), nats.url))
        pace = ("--repetitions", "1", "--budget", "1ms")
        start = time.monotonic()
        records = infermeter("sweep", "1s.onnx", "--batch", f"1:{points}", *pace, *nats.flags())
        seconds = time.monotonic() - start
    share = points / count / seconds
    visit = statistics.median(record["elapsed_s"] for record in records)
    print(f"{len(records)} points in {seconds:.1f} s: {share:.1%}; a visit takes {visit:.3f} s")
    return len(records) == points and share >= 0.9
