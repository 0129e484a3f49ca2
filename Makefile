# Each target first makes .venv and installs the project in it, if that has not been done.
PYTHON ?= python3
VENV ?= .venv
# The CPU build is enough. Where pip would take a CUDA build, point PIP_EXTRA_INDEX_URL at PyTorch's CPU index.
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin
DEMO := build/demo
EXAMPLE := examples/swap_pairs.py --tensor 32x256xbf16 --tensor 32x256xbf16
# Most of PyTorch is never imported, so Python keeps the bytecode of what is, and pip makes none.
INSTALL := install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-large test-device soak lint docs bench package-check clean

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip $(INSTALL) -e .
	touch $@

$(VENV)/.dev-installed: $(VENV)/.installed
	$(BIN)/python -m pip $(INSTALL) -e '.[dev,torch]' '$(TORCH)'
	touch $@

demo: $(VENV)/.installed
	@printf '\n== The compute thread waits for two blocks and uses the second first. Coalesced:\n'
	@$(BIN)/ttl-opt $(EXAMPLE) --ttl-auto-sync | sed -n '/@compute/,/return/p' \
		| grep -E 'cb_wait|cb_pop|store' | sed 's/ : [<t].*//'
	@printf '\n== Tensix\n'
	$(BIN)/ttl-compile $(EXAMPLE) --target ttmetal -o $(DEMO)/ttmetal
	@cat $(DEMO)/ttmetal/compute.cpp
	$(BIN)/ttl-run $(DEMO)/ttmetal --check
	@printf '\n== AICore\n'
	$(BIN)/ttl-compile $(EXAMPLE) --target ascendc -o $(DEMO)/ascendc
	$(BIN)/ttl-run $(DEMO)/ascendc --check
	@printf '\nBoth ran on host models, not on a device. The kernels are in $(DEMO).\n'

test: $(VENV)/.dev-installed
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not long'

test-long: $(VENV)/.dev-installed
	$(BIN)/pytest -q -n auto --dist worksteal -m long

# Takes minutes and up to 5 GB, and prints the memory of each run.
test-large: $(VENV)/.dev-installed
	$(BIN)/pytest -q -s test/large.py

# Needs ttnn in $(VENV), and a Tenstorrent card or TT_METAL_SIMULATOR; see docs/guide/device.md.
test-device: $(VENV)/.dev-installed
	$(BIN)/pytest -q test/targets/ttmetal/on_device.py

# Thousands of random programs against NumPy. SOAK passes options on: SOAK='--programs 300 --family held'.
soak: $(VENV)/.installed
	$(BIN)/python test/soak.py $(SOAK)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

# Installs a wheel built from the sdist into a clean environment, and uses it from another folder.
package-check: $(VENV)/.dev-installed
	rm -rf build/package && mkdir -p build/package
	$(BIN)/python -m build --no-isolation --outdir build/package . > build/package/log
	$(PYTHON) -m venv --without-pip build/package/venv
	$(BIN)/python -m pip --python build/package/venv $(INSTALL) build/package/*.whl
	cd build/package && for file in swap_pairs.py ../benchmarks/tensor/attention.mlir; do for target in ttmetal ascendc; do \
		venv/bin/ttl-run ../../examples/$$file --target $$target --check || exit 1; done; done

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

# PEER is a command that runs tt-lang; docs/reference/performance.md describes it. BENCH passes other options on.
bench: $(VENV)/.dev-installed
	$(BIN)/python benchmarks/run.py $(if $(PEER),--peer '$(PEER)') $(BENCH)

clean:
	rm -rf build $(VENV)
