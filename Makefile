PYTHON ?= python3
INSTALLED := .venv/installed

.PHONY: train test lint setup

train: $(INSTALLED)
	.venv/bin/python train.py $(FLAGS)

test: $(INSTALLED)
	.venv/bin/python -m pytest -n 2 --dist worksteal

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@
