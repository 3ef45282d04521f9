# `make demo` and `make test` set everything up in .venv. They need only Python 3.11 or later.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# CuPy's build follows the driver's CUDA version. `make CUPY= ...` leaves CuPy out.
DRIVER := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA [A-Za-z ]*Version: *\([0-9][0-9]*\).*/\1/p' | head -n 1)
CUPY ?= $(if $(DRIVER),$(if $(filter 12,$(DRIVER)),$(if $(wildcard /etc/nv_tegra_release),jetson,cuda12),$(if $(filter 10 11,$(DRIVER)),,cuda13)))
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt
PROJECT := --editable '.$(if $(CUPY),[$(CUPY)])'
INSTALLED := build/installed$(CUPY)

# A command to run the tests under, such as one that takes the network away. It doesn't apply to installing.
RUNNER ?=
# More arguments for the demo or for pytest.
ARGS ?=

.PHONY: demo test test-slow test-gpu lint docs setup setup-dev setup-clients constraints clean

demo: setup
	$(RUNNER) $(BIN)/nervelane demo $(ARGS)

test: setup-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUNNER) $(BIN)/pytest --numprocesses 6 --dist loadgroup $(ARGS)

test-slow: setup-dev
	$(RUNNER) $(BIN)/pytest -m slow $(ARGS)

test-gpu: setup-dev
	$(RUNNER) $(BIN)/pytest -m gpu --require-gpu $(ARGS)

lint: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p nervelane.kernels -p nervelane.pipelines -p nervelane.service
	$(BIN)/lint-imports
	$(BIN)/python .ci/compile_kernels.py

# The site is made from a view of the repository, so that a link works there just as it does in the files.
docs: setup-dev
	rm -rf build/manual && mkdir -p build/manual
	ln -s $(addprefix ../../,README.md CHANGELOG.md LICENSE compose.yaml clients docs examples kernels pipelines service systemd) build/manual
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict
	@echo "Open build/site/index.html"

setup: $(INSTALLED)
	$(BIN)/nervelane compile

# Installing deletes the compiled kernels, so it is repeated only when a file has come or gone.
# uv compiles the dependencies' bytecode, but not that of an editable project.
$(INSTALLED): $(BIN)/uv pyproject.toml constraints.txt \
		$(shell find kernels pipelines service -type d -not -name __pycache__)
	$(INSTALL) $(PROJECT)
	$(BIN)/python -m compileall -q -j 0 build/__editable__.*
	rm -f build/installed* && touch $@

setup-dev: $(BIN)/uv
	$(INSTALL) $(PROJECT) --group test --group lint --group docs

setup-clients: setup-dev
	.ci/install_clients

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Nervelane needs Python 3.11 or later. Name one: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra brainflow --extra dask --extra wfdb --extra matlab --group test --group lint --group docs --group benchmarks \
		pyproject.toml --output-file constraints.txt

clean:
	rm -rf $(VENV) build dist *.egg-info
