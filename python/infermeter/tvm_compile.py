"""TVM's preparation step. It answers the request of src/prepare/compiler.cpp."""

import difflib
import importlib
import json
import os
import platform
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Message = dict[str, Any]
Send = Callable[[Message], None]

OPTIONS = ("target", "host", "mcpu", "mtriple", "mattr", "cc", "tune")


class RefusalError(Exception):
    """Its text is for the user as it stands."""


def described(text: str) -> Message:
    """A target is a kind, a tag, or JSON."""
    import tvm

    description: Message = dict(
        json.loads(text) if text.startswith("{") else json.loads(str(tvm.target.Target(text)))
    )
    return description


def this_cpu() -> Message:
    import tvm

    # A virtual machine may hide features that its CPU's name implies.
    flags = Path("/proc/cpuinfo").read_text().split()
    hidden = [
        f"-{name}" for name in ("avx", "avx2", "avx512f") if "sse2" in flags and name not in flags
    ]
    return {"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "mattr": hidden}


def cpu_of(board: Message | None) -> Message:
    import tvm

    if board is None:
        return this_cpu()
    own_names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    own_names.append(tvm.target.codegen.llvm_get_system_cpu())
    name = re.sub(r" \(family .*", "", board["cpu"])
    if board["architecture"] == platform.machine() and name in own_names:
        return this_cpu()
    if not board["triple"]:
        raise RefusalError(
            "TVM must be told the board's CPU, as with --option target=arm/rk3399, or "
            "--option mtriple=aarch64-linux-gnu,mcpu=cortex-a76"
        )
    return {"kind": "llvm", "mtriple": board["triple"], "mcpu": board["cpu"]}


def cpu_target(request: Message, given: str | None) -> Message:
    options, board = request["options"], request["board"]
    chosen: Message = {key: options[key] for key in ("mcpu", "mtriple") if key in options}
    if "mattr" in options:
        if not options["mattr"].startswith(("+", "-")):
            raise RefusalError("option mattr needs a sign before each attribute, as in +avx2+fma")
        chosen["mattr"] = re.findall(r"[+-][^+\s]+", options["mattr"])
    if given not in (None, "llvm"):
        return described(str(given)) | chosen
    if not chosen:
        return cpu_of(board)
    return (
        {"kind": "llvm"}
        | ({"mtriple": board["triple"]} if board and board["triple"] else {})
        | chosen
    )


def require_cuda_compiler(knows_gpu: bool) -> None:
    """Otherwise TVM embeds the kernels' source, for its oldest GPU, which no worker can load."""
    import tvm

    if not tvm.runtime.enabled("cuda"):
        raise RefusalError("TVM compiles for cuda only where NVIDIA's driver and CUDA 13 are")
    if not knows_gpu:
        raise RefusalError("TVM must be told the GPU, as with --option target=nvidia/nvidia-a100")
    if os.environ.get("TVM_CUDA_COMPILE_MODE", "nvrtc").lower() == "nvrtc":
        try:
            importlib.import_module("cuda.bindings.nvrtc")
        except ImportError as error:
            raise RefusalError("for cuda, TVM needs `pip install cuda-bindings`") from error


def choose_target(request: Message) -> Any:
    import tvm

    options = request["options"]
    for key in options.keys() - OPTIONS:
        close = difflib.get_close_matches(key, OPTIONS, 1)
        hint = f" (did you mean '{close[0]}'?)" if close else ""
        raise RefusalError(f"tvm has no option '{key}'{hint}")
    kind, _, index = request["device"].partition(":")
    if kind not in ("cpu", "cuda", "metal", "opencl", "rocm", "vulkan"):
        raise RefusalError(f"device '{request['device']}' is not available on tvm")
    if kind == "cpu":
        if "host" in options:
            raise RefusalError("option host is for a GPU's target: name the CPU in option target")
        target = tvm.target.Target(cpu_target(request, options.get("target")))
    else:
        device = tvm.device(kind, int(index or 0))
        is_here = request["board"] is None and device.exist
        if not (is_here or request["is_saved"] or request["board"]):
            raise RefusalError(f"device '{request['device']}' is not available on tvm")
        if kind == "cuda":
            require_cuda_compiler(is_here or "target" in options)
        host = cpu_target(request, options.get("host"))
        if "target" in options or not is_here:
            target = tvm.target.Target(described(options.get("target", kind)), host)
        else:
            target = tvm.target.Target(tvm.target.Target.from_device(device), host)
    if not request["is_saved"] and target.kind.name != {"cpu": "llvm"}.get(kind, kind):
        raise RefusalError(f"a {target.kind.name} target does not run on device '{kind}'")
    return target


def export(executable: Any, target: Any, request: Message) -> None:
    from tvm.support import cc, ndk

    output, board = request["output"], request["board"]
    triple = str((target.host or target).attrs.get("mtriple", platform.machine()))
    if output.endswith(".tar"):
        executable.export_library(output)
    elif linker := request["options"].get("cc"):
        executable.export_library(output, fcompile=cc.cross_compiler(linker))
    elif "android" in triple:
        if "TVM_NDK_CC" not in os.environ:
            raise RefusalError("for Android, name the NDK's clang++ in TVM_NDK_CC, or --option cc")
        executable.export_library(output, fcompile=ndk.create_shared)
    elif board and board["links"] and not triple.startswith(platform.machine()):
        # Its server links an archive with the board's own compiler.
        executable.export_library(output + ".tar")
        Path(output + ".tar").rename(output)
    else:
        executable.export_library(output)


def load_external_data(message: Any, folder: Path) -> None:
    """ONNX's own loader refuses links, which is what a model hub's cache holds."""
    from onnx import TensorProto, external_data_helper

    if isinstance(message, TensorProto):
        for entry in message.external_data:
            if entry.key == "location" and message.data_location == TensorProto.EXTERNAL:
                real = (folder / entry.value).resolve()
                entry.value = real.name
                external_data_helper.load_external_data_for_tensor(message, str(real.parent))
                message.data_location = TensorProto.DEFAULT
        message.ClearField("external_data")
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in value if field.is_repeated else [value]:
                load_external_data(part, folder)


def tune(module: Any, target: Any, request: Message, send: Send) -> tuple[Any, bool, str]:
    """The scheduled module, whether all of its kernels are, and what was done in words."""
    import tvm

    tuning = request["tuning"]
    device = tvm.device(request["device"])
    triple = str((target.host or target).attrs.get("mtriple", platform.machine()))
    runs_here = not request["board"] and triple.startswith(platform.machine()) and device.exist
    if not (runs_here or tuning["server"]):
        raise RefusalError(
            "option tune times its trials on the device, which must be this machine or a TVM "
            "server. Tune on the board itself, or with --on tvm-rpc://"
        )
    try:
        tuner = importlib.import_module("tvm_tune")
    except ModuleNotFoundError as error:
        raise RefusalError(f"option tune needs {error.name}: install infermeter[tvm]") from error
    result: tuple[Any, bool, str] = tuner.tune(
        module,
        target,
        tuner.Settings(device=request["device"], **tuning),
        lambda built, file: export(built, target, request | {"output": file}),
        lambda done, text: send({"progress": done, "text": text}),
    )
    return result


def compile_onnx(request: Message, send: Send) -> Message:
    import onnx
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    target = choose_target(request)
    model = onnx.load(request["model"], format="protobuf", load_external_data=False)
    load_external_data(model, Path(request["model"]).parent)
    shapes = {each["name"]: each["shape"] for each in request["inputs"]}
    module = relax.transform.DecomposeOpsForInference()(from_onnx(model, shape_dict=shapes))
    is_tuned, tuning = False, "untuned"
    if request["tuning"]:
        module, is_tuned, tuning = tune(module, target, request, send)
    # A function's name survives in the module, and tells src/model/relax what a saved one is.
    state = "tuned" if is_tuned else "untuned"
    for fact in (f"{state}_at_{request['precision']}", f"batch_{request['batch']}"):
        mark = f"infermeter_{fact}_end"
        module[mark] = relax.Function([], relax.Tuple([])).with_attr("global_symbol", mark)
    # Unlike the pipeline that `compile` takes unasked, this one folds constants and fuses.
    executable = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
    export(executable, target, request)
    return {"compiled_with": f"fused, {tuning}, for {target}"}


def link_archive(request: Message) -> Message:
    from tvm.support import cc

    for key in request["options"].keys() - {"cc"}:
        raise RefusalError(f"option {key} does not apply to a module that is compiled already")
    if request["board"] and request["board"]["links"] and not request["options"]:
        shutil.copyfile(request["model"], request["output"])
        return {"compiled_with": "linked from the archive by the server"}
    with tempfile.TemporaryDirectory() as folder, tarfile.open(request["model"]) as archive:
        objects = []
        for number, member in enumerate(archive):
            if contents := archive.extractfile(member):
                # Under names of our own, so that none leads out of the folder.
                objects.append(Path(folder, f"{number}{Path(member.name).suffix}"))
                objects[-1].write_bytes(contents.read())
        cc.create_shared(
            request["output"], list(map(str, objects)), cc=request["options"].get("cc")
        )
    return {"compiled_with": "linked from the archive"}


def explain(error: Exception) -> str:
    text = " ".join(str(error).split())
    if missing := re.search(r"operators are not supported for frontend ONNX: (.*)", text):
        return f"it has no operator {missing[1]}"
    if re.search("wrong format|EM: [0-9]+", text):
        return (
            "its code is for another architecture: save it as .tar, or name a linker in --option cc"
        )
    return f"{type(error).__name__}: {text[:400]}"


def answer(request: Message, send: Send) -> Message:
    if request["tuning"]:
        # The trials run as the measurement will.
        os.sched_setaffinity(0, request["tuning"]["cores"])
        os.environ |= {
            "TVM_NUM_THREADS": str(request["tuning"]["threads"]),
            "TVM_BIND_THREADS": "0",
        }
    try:
        return compile_onnx(request, send) if request["format"] == "onnx" else link_archive(request)
    except RefusalError as refusal:
        return {"error": str(refusal)}
    except Exception as error:
        return {"error": f"TVM cannot compile the model: {explain(error)}"}
