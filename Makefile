PYTHON ?= python3
VENV ?= .venv
OUT ?= results
BIN = $(VENV)/bin

# Tests and benchmarks on real data look here, unless the variable is set already.
export GPUCORE_DATA ?= $(abspath $(wildcard ../shared/data))

# The tests start many processes. Without cached bytecode, each spends seconds on its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmark gpu-check

demo: $(VENV)/core.done
	$(BIN)/python -m gpucore demo

test: $(VENV)/test.done
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/test.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/test.done
	$(BIN)/python -m benchmarks

# Uses the Python at hand and installs nothing, so it works on a machine without a network.
# OUT names the folder for its results. ARGS may name parts, as in ARGS="goals tests".
gpu-check:
	$(PYTHON) -u -m benchmarks.gpu_check --out "$(OUT)" $(ARGS)

$(VENV)/core.done: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/test.done: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q --no-compile -e ".[test]"
	touch $@
