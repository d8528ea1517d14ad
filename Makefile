# Each target sets up what it needs in .venv, unless SPINIR_PYTHON names a Python that has it all.
PYTHON3 ?= python3
OPT ?= 2
PYTEST_FLAGS ?= -q -n auto --maxprocesses 4

ifdef SPINIR_PYTHON
python := $(SPINIR_PYTHON)
else
python := .venv/bin/python
dev := .venv/dev.stamp
endif

ifeq ($(origin CC),default)
ifneq ($(shell command -v ccache),)
export CC := ccache cc
endif
endif

.PHONY: demo setup test lint compiled test-wheel clean

demo: .venv/runtime.stamp
	.venv/bin/spirv2nir examples/saxpy.spvasm

setup: $(dev)

test: $(dev)
	$(python) -m pytest $(PYTEST_FLAGS)

lint: $(dev)
	$(python) -m ruff check .
	$(python) -m ruff format --check .
	$(python) -m mypy --strict src

# An incremental mypyc build, for PYTHONPATH=build/compiled.
compiled: $(dev)
	SPINIR_OPT=$(OPT) $(python) setup.py -q build --build-lib build/compiled

# The tests again, on a wheel that is built from the sdist and installed on its own.
test-wheel: $(dev)
	rm -rf build/wheel
	SPINIR_OPT=$(OPT) $(python) -m build -q --outdir build/wheel
	$(python) -m venv build/wheel/venv
	build/wheel/venv/bin/pip install -q "$$(echo build/wheel/*.whl)[test]"
	build/wheel/venv/bin/python -I -c 'import spinir; assert spinir.COMPILED'
	PYTHONPATH= build/wheel/venv/bin/python -m pytest -p no:cacheprovider $(PYTEST_FLAGS)

clean:
	rm -rf build dist src/*.egg-info .mypy_cache .pytest_cache .ruff_cache

.venv/runtime.stamp: pyproject.toml
	$(PYTHON3) -m venv .venv
	.venv/bin/pip install -q -e .
	touch $@

.venv/dev.stamp: pyproject.toml
	$(PYTHON3) -m venv .venv
	.venv/bin/pip install -q -e '.[dev]'
	touch .venv/runtime.stamp $@
