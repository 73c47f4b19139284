# `make run` and `make test` each work alone in a fresh clone: they create .venv as needed.

PYTHON ?= python3
DIR ?= build/ELINA
BIN := .venv/bin
ENGINE := $(shell find elina_ext -name '*.[ch]' -o -name '_build.py') setup.py pyproject.toml

.PHONY: run test lint study elina-tree clean

run: .venv/.run
	$(BIN)/eran --netname mnist_5x100_elu.onnx --epsilon 0.015 --domain deeppoly --dataset mnist

test: .venv/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist loadfile

elina-tree: .venv/.run
	$(BIN)/eran elina-tree "$(DIR)"

# The ELU study. DATA is a folder of MNIST's IDX files; without it, Keras downloads them.
study: .venv/.study
	$(BIN)/eran train configs/train_study.toml --out results/study/nets $(if $(DATA),--data "$(DATA)")
	$(BIN)/eran bench configs/study.toml --out results/study

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: $(ENGINE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[check,plot,scipy]"
	touch $@

.venv/.study: $(ENGINE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[check,plot,scipy,tensorflow]"
	touch .venv/.run $@

.venv/.test: $(ENGINE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[test]"
	touch .venv/.run $@

clean:
	rm -rf .venv build dist *.egg-info
	find elina_ext -name '*.so' -delete
