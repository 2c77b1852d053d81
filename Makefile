PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.rigd
	$(BIN)/rigd demo

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.test
	VENV=$(VENV) tests/lanes/lerobot/install
	$(BIN)/python -m benchmarks.cost .lanes/lerobot/bin/python

# `make bench-skew` runs benchmarks/skew.py.
bench-%: $(VENV)/.test
	$(BIN)/python -m benchmarks.$(subst -,_,$*) $(ARGS)

# `make lane-qemu` runs tests/lanes/qemu/run, which installs what it needs under .lanes/.
lane-%: $(VENV)/.test
	VENV=$(abspath $(VENV)) bash tests/lanes/$*/run $(ARGS)

$(VENV)/.rigd: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.PRECIOUS: $(VENV)/.%
$(VENV)/.%: $(VENV)/.rigd
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
