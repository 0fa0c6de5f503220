"""Makes SmolLM2's forms and an ExecuTorch program once, with their makers' exporters."""

import json
import platform
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench.gguf_writer import from_hugging_face, write_gguf
from bench.harness import BUILD
from tools.setup import llama

ROOT = BUILD.parent
EXPORTS = BUILD / "exports"
EXPORTERS = ROOT / ".deps" / "exporters" / "bin"


def in_exporters(program: str, *arguments: str | Path) -> str:
    """Returns the last line that a program of that environment prints."""
    command = [EXPORTERS / program, *arguments]
    done = subprocess.run(command, check=True, cwd=ROOT, capture_output=True, text=True)
    return done.stdout.strip().rpartition("\n")[2]


def made_once(name: str, make: Callable[[Path], object]) -> str:
    """An export that was interrupted never gets its name."""
    if not (EXPORTS / name).exists():
        subprocess.run([ROOT / "tools" / "install", "build", "exporters"], check=True)
        EXPORTS.mkdir(exist_ok=True)
        make(EXPORTS / f"partial-{name}")
        (EXPORTS / f"partial-{name}").rename(EXPORTS / name)
    return str(EXPORTS / name)


def smol_lm() -> Path:
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "merges.txt", "model.safetensors"]
    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted))


def onnx_int4() -> str:
    builder = ("python", "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu")
    last_only = ("--extra_options", "prune_lm_head=true")
    return made_once(
        "smol-int4",
        lambda to: in_exporters(*builder, "-i", smol_lm(), "-o", to, "-c", EXPORTS, *last_only),
    )


def stateful_ir() -> str:
    export = ("optimum-cli", "export", "openvino", "--task", "text-generation-with-past")
    return made_once(
        "smol-ir", lambda to: in_exporters(*export, "--weight-format", "int8", "-m", smol_lm(), to)
    )


def gguf(kind: str) -> str:
    def convert(file: Path) -> None:
        import ml_dtypes  # noqa: F401 (it gives NumPy the file's bfloat16)
        from safetensors.numpy import load_file

        config = json.loads((smol_lm() / "config.json").read_text())
        weights = load_file(smol_lm() / "model.safetensors")
        write_gguf(str(file), config, from_hugging_face(weights, config["num_hidden_layers"]), kind)

    return made_once(f"smol-{kind.lower()}.gguf", convert)


def mobilenet_program() -> str:
    return made_once(
        "mobilenet_v2.pte",
        lambda to: in_exporters("python", "-m", "bench.peer_runners", "export", to),
    )


def llama_bench() -> Path:
    """It is built from the same source, and linked to the same libraries, as the runtime."""
    return llama.build(platform.machine(), "llama-bench") / "llama-bench"
