# `make run` and `make test` each work alone in a fresh clone: they create .venv as needed.

PYTHON ?= python3
DIR ?= build/ELINA
BIN := .venv/bin
ENGINE := $(shell find elina_ext -name '*.[ch]' -o -name '_build.py') setup.py pyproject.toml

.PHONY: elina-tree run test lint clean

run: .venv/.run
	$(BIN)/eran --netname mnist_5x100_elu.onnx --epsilon 0.015 --domain deeppoly --dataset mnist

test: .venv/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist loadfile

elina-tree: .venv/.run
	$(BIN)/eran elina-tree "$(DIR)"

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: $(ENGINE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[plot,scipy]"
	touch $@

.venv/.test: $(ENGINE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[test]"
	touch .venv/.run $@

clean:
	rm -rf .venv build dist *.egg-info
	find elina_ext -name '*.so' -delete
