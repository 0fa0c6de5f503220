.PHONY: run build aarch64 install-aarch64 wheel check-wheel test lint sanitize bench conformance-nvidia check-nvml clean
.NOTPARALLEL:

MODEL ?= squeezenet_v1.1
PYTHON := .venv/bin/python

run: build
	build/bin/infermeter run $(MODEL)

build:
	tools/install build
	cmake --preset release --log-level=WARNING
	cmake --build --preset release

# What --on ssh:// uploads to a 64-bit Arm board.
aarch64:
	tools/install build aarch64
	cmake --preset aarch64 --log-level=ERROR
	cmake --build --preset aarch64

# Where an installed infermeter looks for them.
install-aarch64: aarch64
	cmake --install build/boards/aarch64 --strip \
	  --prefix "$${XDG_DATA_HOME:-$$HOME/.local/share}/infermeter/boards/aarch64"

# With the compiler, flags and headers of build/, so that ccache has its objects.
wheel:
	tools/install build
	CXX=c++ $(PYTHON) -m pip wheel -q --disable-pip-version-check --no-build-isolation --no-deps \
	  --config-settings=build-dir=build-wheel --config-settings=cmake.define.INFERMETER_WERROR=ON \
	  -w dist .

check-wheel: wheel
	tools/check_install dist/*.whl

test: build-tests aarch64
	ctest --preset test
	$(PYTHON) -m pytest -n 2 --dist worksteal -m "not real_time"
	$(PYTHON) -m pytest -n 4 --dist worksteal -m real_time

sanitize:
	tools/install build test
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset sanitize
	ctest --preset sanitize

lint:
	tools/install build test lint
	cmake --preset test --log-level=WARNING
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
	rm -rf build build-wheel dist

.PHONY: build-tests
build-tests:
	tools/install build test
	cmake --preset test --log-level=WARNING
	cmake --build --preset test
