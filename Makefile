# `make demo` and `make test` set up whatever is missing, then run.
PACKAGES := libosmesa6 libegl1 libgl1 libgl1-mesa-dri libglib2.0-0 python3-venv gcc libc6-dev
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
OUT ?= out/demo

export UV_COMPILE_BYTECODE := 1
export DS_BUILD_OPS := 0
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo metaworld test test-slow test-long lint smoke system

demo: .venv/.runtime
	$(BIN)/rollyard demo --out $(OUT)

metaworld: .venv/.runtime
	$(BIN)/rollyard evaluate --env metaworld:pick-place --policy teacher --trials 10 --out out/metaworld --report

test: TESTS := not slow and not long
test-slow: TESTS := slow and not long
test-long: TESTS := long
test-slow: .tools/lerobot/.ready
test test-slow test-long: .tools/flexivrdk-oldest/.ready
test test-slow test-long: .venv/.development .tools/openpi/.ready .tools/seaweedfs/bin/weed
	@$(MAKE) --no-print-directory system PACKAGES='chromium iproute2 libusb-1.0-0'
	$(BIN)/pytest -m '$(TESTS)' --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs outside the checkout, and runs the demo and every command of the README and the guides.
smoke: .venv/.development .tools/seaweedfs/bin/weed
	UV=$(abspath $(UV)) bash tests/smoke.sh

system:
	@missing=$$(for name in $(PACKAGES); do \
	  dpkg-query -W -f='$${Status}\n' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; \
	done); \
	install="apt-get install -y --no-install-recommends $$(echo $$missing)"; \
	if [ -z "$$missing" ]; then :; \
	elif [ "$$(id -u)" = 0 ]; then apt-get update && $$install; \
	elif sudo -n true 2>/dev/null; then sudo apt-get update && sudo $$install; \
	else printf 'Run this, then make again:\n  sudo apt-get update && sudo %s\n' "$$install"; exit 1; fi

.tools/bin/uv: | system
	/usr/bin/python3 -m venv .tools
	.tools/bin/pip install --quiet uv

# uv downloads Python 3.12 if the machine has none. PYENV_VERSION lets it find pyenv's.
$(BIN)/python: | $(UV)
	PYENV_VERSION=3.12 $(UV) venv --quiet --python 3.12 .venv

.venv/.runtime: pyproject.toml constraints.txt | system $(UV) $(BIN)/python
	$(UV) pip install --python .venv --constraint constraints.txt --editable .
	touch $@

.venv/.development: .venv/.runtime
	$(UV) pip install --python .venv --constraint constraints.txt --editable '.[robosuite,robot,video,wandb,warp]' --group dev
	touch $@

# The real openpi client, for the tests. It pins NumPy 1, so it has an environment of its own.
.tools/openpi/.ready: | $(UV) $(BIN)/python
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D) openpi-client==0.1.2 typing-extensions
	touch $@

# The real lerobot and robomimic, to read our exports. They pin older releases of much that
# Rollyard uses, so they have an environment of their own. It shares our torch in uv's cache.
.tools/lerobot/.ready: | $(UV) $(BIN)/python
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	grep ^torch constraints.txt > $(@D)/overrides.txt
	$(UV) pip install --quiet --python $(@D) --override $(@D)/overrides.txt 'lerobot[dataset]==0.6.1' h5py
	$(UV) pip install --quiet --python $(@D) --no-deps robomimic==0.3.0
	touch $@

# The oldest RDK that the `robot` extra accepts. The tests hold the driver to its signatures.
.tools/flexivrdk-oldest/.ready: | $(UV) $(BIN)/python
	$(UV) pip install --quiet --python .venv --target $(@D) --no-deps flexivrdk==1.9.0
	touch $@

# A real S3 server, for the tests.
.tools/seaweedfs/bin/weed: | $(UV)
	@if command -v micromamba >/dev/null; \
	then micromamba create --quiet --yes --prefix $(abspath .tools/seaweedfs) --channel conda-forge seaweedfs; \
	else echo 'The S3 tests will be skipped. For them, install micromamba and make again.'; fi
