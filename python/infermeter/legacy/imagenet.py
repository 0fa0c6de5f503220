"""TVM's mobile_gpu_imagenet_bench.py: time networks on a board from a TVM RPC tracker."""

import argparse

from infermeter.legacy.native import TVM_NETWORKS, Native, at_least, worst_of

BOARDS = {"rk3399": {"target": '{"kind": "opencl", "device": "mali"}', "host": "arm/rk3399"}}
PRECISIONS = {"float32": "fp32", "float16": "fp16"}
RULE = "-" * 50


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--network", help=f"({', '.join(TVM_NETWORKS)})")
    add("--model", choices=BOARDS, default="rk3399", help="the board, whose Mali GPU is used")
    add("--host", default="localhost", help="the tracker's")
    add("--port", type=int, default=9190)
    add("--rpc-key", required=True)
    add("--repeat", type=at_least(1), default=30, help="the fewest calls to time (30)")
    add("--dtype", choices=PRECISIONS, default="float32")


def execute(flags: argparse.Namespace, native: Native) -> int:
    host = f"[{flags.host}]" if ":" in flags.host else flags.host
    own = {
        "runtime": "tvm",
        "device": "opencl",
        "precision": PRECISIONS[flags.dtype],
        "on": f"tvm-rpc://{host}:{flags.port}/{flags.rpc_key}",
        "min_samples": flags.repeat,
    }
    instead = native.values("--runtime") + native.values("--device")
    if all(value.startswith(("tvm", "opencl")) for value in instead):
        own["option"] = BOARDS[flags.model]
    print(
        RULE, f"{'Network Name':<20} {'Mean Inference Time (std dev)'}", RULE, sep="\n", flush=True
    )
    statuses = []
    for network in [flags.network] if flags.network else TVM_NETWORKS:
        record, status = native.record(network, own)
        statuses.append(status)
        if time := record.latency_ms:
            print(f"{network:<20} {f'{time.mean:.2f} ms':<19} ({time.stddev:.2f} ms)", flush=True)
    return worst_of(statuses)
