# Each target first installs what it needs into VENV, with plain pip.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint docs gpu torch

demo: $(VENV)/.package
	$(BIN)/python examples/demo.py

# Two processes of one thread each. A test that needs more threads sets them itself.
test: $(VENV)/.extra-test
	OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist=loadgroup $(PYTEST_ARGS)

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual and the reference, as build/docs/index.html. A warning is an error.
docs: $(VENV)/.extra-docs
	$(BIN)/python -m sphinx -W -E docs build/docs

# On a machine with an NVIDIA GPU: the CUDA tests, and the benchmarks beside plain PyTorch and GCN.
gpu: $(VENV)/.extra-test
	$(BIN)/python -m pytest -m cuda $(PYTEST_ARGS)
	$(BIN)/python -m benchmarks.walks_gpu
	$(BIN)/python -m benchmarks.recipe_speed --device cuda

# torch goes in first and alone, so that no other requirement picks its build.
torch: $(VENV)/.torch

$(VENV)/.torch: constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) torch
	touch $@

$(VENV)/.package: $(VENV)/.torch pyproject.toml
	$(INSTALL) -e .
	touch $@

$(VENV)/.extra-test $(VENV)/.extra-lint $(VENV)/.extra-docs: $(VENV)/.extra-%: $(VENV)/.torch pyproject.toml
	$(INSTALL) -e '.[$*]'
	touch $@
