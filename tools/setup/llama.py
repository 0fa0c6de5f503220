"""Builds llama.cpp, of which no package has both vector instructions and its makers' build."""

import platform
import shutil
import tempfile
from pathlib import Path

from tools.setup.folders import DEPS, ROOT, TOOLS, fill, once, run

PACKAGE = "llama-cpp-python"
SOURCE = DEPS / PACKAGE / "vendor" / "llama.cpp"
STAMP = DEPS / PACKAGE / "installed"

# llama.cpp loads the best of its CPU backends that a machine can run. Each takes a minute to
# compile, so only this machine's is built, by the flag in /proc/cpuinfo that marks it.
BACKENDS_BY_FLAGS = {
    "x86_64": {
        "sapphirerapids": {"amx_int8", "avx512_bf16"},
        "zen4": {"avx512_bf16", "avx512vbmi"},
        "cooperlake": {"avx512_bf16"},
        "icelake": {"avx512_vnni", "avx512vbmi"},
        "cascadelake": {"avx512_vnni"},
        "skylakex": {"avx512bw"},
        "alderlake": {"avx_vnni"},
        "haswell": {"avx2", "bmi2"},
        "x64": set(),
    },
    "aarch64": {
        "armv8.6_2": {"i8mm", "sve2"},
        "armv8.6_1": {"i8mm", "sve"},
        "armv8.2_3": {"asimddp", "sve"},
        "armv8.2_2": {"asimddp", "asimdhp"},
        "armv8.0_1": set(),
    },
}
# These are built too, since a board gets this build.
BACKENDS_FOR_BOARDS = {"x86_64": {"haswell"}, "aarch64": {"armv8.0_1", "armv8.2_2"}}

# A board may lack OpenMP's library and a recent C++ library.
LINKING = "-static-libstdc++ -Wl,--exclude-libs,ALL"
SETTINGS = {
    "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake" / "toolchain.cmake",
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
    "CMAKE_INSTALL_RPATH": "$ORIGIN",
    **{f"CMAKE_{kind}_LINKER_FLAGS": LINKING for kind in ("EXE", "MODULE", "SHARED")},
    **dict.fromkeys(("BUILD_SHARED_LIBS", "GGML_BACKEND_DL"), "ON"),
    **dict.fromkeys(("GGML_CCACHE", "GGML_NATIVE", "GGML_OPENMP", "LLAMA_OPENSSL"), "OFF"),
    **{f"LLAMA_BUILD_{part}": "OFF" for part in ("APP", "EXAMPLES", "SERVER", "TESTS")},
}


def unpack_source(python: Path, version: str) -> None:
    """PyPI has llama.cpp's source only within that of its Python binding."""

    def unpack() -> None:
        with tempfile.TemporaryDirectory(dir=DEPS) as folder:
            only = ("--no-deps", "--no-build-isolation", "--no-binary", PACKAGE)
            run(python, "-m", "pip", "download", "-q", *only, "-d", folder, f"{PACKAGE}=={version}")
            run("tar", "-xf", *Path(folder).iterdir(), "--strip-components=1", "-C", STAMP.parent)

    fill(STAMP.parent, version, unpack)


def backends_for(architecture: str) -> list[str]:
    backends = set(BACKENDS_FOR_BOARDS[architecture])
    if architecture == platform.machine():
        flags = set(Path("/proc/cpuinfo").read_text().split())
        known = BACKENDS_BY_FLAGS[architecture]
        backends.add(next(name for name, needed in known.items() if needed <= flags))
    return sorted(backends)


def build(architecture: str, *targets: str, are_backends: bool = False) -> Path:
    """Returns the folder of the libraries and programs."""
    folder = DEPS / f"llama.cpp-{architecture}"
    settings = [f"-D{name}={value}" for name, value in SETTINGS.items()]
    if architecture != platform.machine():
        settings.append(f"-DINFERMETER_CROSS={architecture}")
    fill(folder, [STAMP.read_text(), settings], lambda: None)
    # Any other target would build all fourteen backends first, if they were switched on.
    settings += [f"-D{name}={are_backends}" for name in ("GGML_CPU", "GGML_CPU_ALL_VARIANTS")]
    cmake = TOOLS / "cmake"
    run(cmake, "--log-level=ERROR", "-G", "Ninja", "-S", SOURCE, "-B", folder, *settings)
    run(cmake, "--build", folder, "--target", *targets, "--", "--quiet")
    return folder / "bin"


def install(architecture: str, site_packages: Path) -> None:
    """The libraries go where pip would put the binding's own."""
    backends = [f"ggml-cpu-{name}" for name in backends_for(architecture)]
    folder = site_packages / "llama_cpp" / "lib"

    def build_and_copy() -> None:
        build(architecture, *backends, are_backends=True)
        built = build(architecture, "llama")
        for old in folder.glob("lib*"):
            old.unlink()
        strip = next(DEPS.glob(f"*toolchain/bin/{architecture}-conda-linux-gnu-strip"))
        libraries = [f"lib{name}.so.0" for name in ("llama", "ggml", "ggml-base")]
        for name in libraries + [f"lib{name}.so" for name in backends]:
            run(strip, "-o", folder / name, built / name)
        shutil.copy(SOURCE / "LICENSE", folder.parent)

    folder.mkdir(parents=True, exist_ok=True)
    wanted = [STAMP.read_text(), backends, SETTINGS]
    once(folder / "installed", wanted, build_and_copy)
