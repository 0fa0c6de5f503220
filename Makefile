.PHONY: run build build-tests aarch64 build-aarch64 install-aarch64 wheel wheel-aarch64 check-wheel \
  check-platforms test lint sanitize bench conformance-nvidia check-nvml clean
.NOTPARALLEL:

MODEL ?= squeezenet_v1.1
PYTHON := .venv/bin/python
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
TOOLS := .deps/toolchain/bin
CONFIGURE := $(TOOLS)/cmake --log-level=ERROR --preset
BUILD := $(TOOLS)/cmake --build --preset

# A built-in network or an ONNX file needs only ONNX Runtime.
run: $(if $(wildcard $(filter-out %.onnx %.ort,$(MODEL))),build)
	tools/install run
	$(CONFIGURE) release
	$(BUILD) release --target infermeter infermeter-worker onnxruntime
	build/bin/infermeter run $(MODEL)

build:
	tools/install build system llama
	$(CONFIGURE) release
	$(BUILD) release

build-tests:
	tools/install build system llama test
	$(CONFIGURE) test
	$(BUILD) test

# What --on ssh:// uploads to a 64-bit Arm board.
aarch64:
	tools/install build aarch64
	$(CONFIGURE) aarch64
	$(BUILD) aarch64 --target device

# With the whole command, where an installed infermeter looks for them.
install-aarch64: aarch64
	tools/install build aarch64 llama-aarch64
	$(CONFIGURE) aarch64
	$(BUILD) aarch64
	$(TOOLS)/cmake --install build/boards/aarch64 --strip \
	  --prefix "$${XDG_DATA_HOME:-$$HOME/.local/share}/infermeter/boards/aarch64"

wheel:
	tools/install build system wheel
	$(PYTHON) -m hatchling build -t wheel

wheel-aarch64:
	tools/install wheel
	INFERMETER_CROSS=aarch64 $(PYTHON) -m hatchling build -t wheel

check-wheel: wheel
	tools/install roots
	$(AS_ROOT) $(PYTHON) -m tools.platforms symbols wheel-11

check-platforms: wheel wheel-aarch64 build-tests
	tools/install roots emulation
	$(AS_ROOT) $(PYTHON) -m tools.platforms $(CHECKS)

# Many tests measure for a set time, so they end sooner with more processes than cores.
test: build-tests aarch64
	$(TOOLS)/ctest --preset test
	$(PYTHON) -m pytest -n 3 --dist worksteal -m "not real_time"
	$(PYTHON) -m pytest -n 4 --dist worksteal -m real_time

sanitize:
	tools/install build system llama test
	$(CONFIGURE) sanitize
	$(BUILD) sanitize
	$(TOOLS)/ctest --preset sanitize

lint:
	tools/install build system test wheel lint
	$(CONFIGURE) test
	tools/lint

bench: build-tests
	tools/install build test bench
	$(PYTHON) -m bench $(BENCH)

# ONNX Runtime's GPU build cannot share an environment with its CPU build.
conformance-nvidia: build-tests
	tools/install build nvidia
	VIRTUAL_ENV=$(CURDIR)/.deps/nvidia INFERMETER_EXPECTED="onnxruntime=cuda:0 onnxruntime=tensorrt:0" \
	  build/tests/unit_tests --gtest_filter='*Conformance*' --gtest_brief=1

check-nvml: build
	tools/install build nvidia
	VIRTUAL_ENV=$(CURDIR)/.deps/nvidia $(PYTHON) -m bench.nvml_check

clean:
	rm -rf build dist
