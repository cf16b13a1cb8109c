# A thin layer over CMakePresets.json. Every target installs what it lacks first.
JOBS ?= $(shell nproc)
ARGS ?=

BUILD = cmake --build --preset release --parallel $(JOBS)
DIST = dist/warplens
PYTEST = $(shell test -x .deps/venv/bin/pytest && echo .deps/venv/bin/)python3 -m pytest
GPU_SUITE = $(PYTEST) tests/gpu --numprocesses $(JOBS) --dist loadgroup
SMALL_PROGRAMS = not (races or hangs or libraries or slow or delays or delayed_programs or campaigns or packaged)

# A dist with no build tree beside it was carried from another machine, and is used as it is.
CARRIED = $(if $(wildcard build/build.ninja),,$(wildcard $(DIST)/bin/warplens))

.PHONY: all configure demo test lint format wheel dist gpu-test bench sweep clean

all: configure
	$(BUILD) --target product

configure:
	@scripts/setup.sh build
	@test -f build/build.ninja || cmake --preset release

demo: configure
	$(BUILD) --target product demo_programs
	@scripts/demo.sh build

test: configure
	@scripts/setup.sh test wheel
	$(BUILD)
	ctest --preset release --parallel $(JOBS) $(ARGS)

lint: configure
	@scripts/setup.sh test lint
	scripts/lint.sh $(JOBS)

format:
	@scripts/setup.sh lint
	scripts/format.sh

wheel: configure
	@scripts/setup.sh wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/wheel.sh dist

dist: configure
	$(BUILD) --target product gpu_programs
	rm -rf $(DIST)
	cmake --install build --prefix $(DIST) --strip >/dev/null
	$(MAKE) wheel
	@du -sh dist

gpu-test: $(if $(CARRIED),,dist)
	@$(if $(CARRIED),,scripts/setup.sh test)
ifeq ($(ARGS),)
	@# One after another: together they starve each other of the GPU and time out.
	$(GPU_SUITE) -k test_residual --numprocesses 0
	$(GPU_SUITE) -m "$(SMALL_PROGRAMS)" -k "not test_residual"
	$(GPU_SUITE) -m delays --numprocesses 0
	$(GPU_SUITE) -m "delayed_programs or campaigns"
	$(GPU_SUITE) -m packaged
	$(GPU_SUITE) -m "races and not libraries"
	$(GPU_SUITE) -m "libraries and not races"
	$(GPU_SUITE) -m "libraries and races"
	$(GPU_SUITE) -m "slow and not hangs"
	$(GPU_SUITE) -k test_hang_traced
	$(GPU_SUITE) -k test_hang_debugger --numprocesses 5
else
	$(GPU_SUITE) $(ARGS)
endif

bench: $(if $(CARRIED),,dist)
	python3 -m bench $(ARGS)

sweep: $(if $(CARRIED),,dist)
	python3 -m sweep $(ARGS)

clean:
	rm -rf build build-wheel dist
