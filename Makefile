PYTHON ?= python3
BIN := .venv/bin

.PHONY: report quick test install

report: install  ## Compare the libraries on Adult, and print the path of the page.
	@$(BIN)/boostbench compare adult

# A verdict, an audit, the reading of a table and the stored formats: where a fault would hurt most.
QUICK_TESTS := tests/analysis tests/data/test_nothing_lost.py tests/data/test_copies.py \
	tests/crosscheck/test_lost_inputs.py tests/trials/test_store.py tests/trials/test_metrics.py \
	tests/reference_impl/test_model_file.py tests/libraries/test_snippet.py

quick: install  ## Run ruff, import-linter, mypy and the tests that matter most, in about a minute.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile $(QUICK_TESTS)

test: install  ## Run the tests, ruff, mypy and import-linter.
	$(BIN)/tox run-parallel --parallel all --parallel-no-spinner

install: .venv/.installed  ## Set up .venv, with asv and tox.

# uv is quicker than pip, and tox's environment then shares its files. Every trial's worker imports
# a library, which takes four times as long without bytecode.
export UV_COMPILE_BYTECODE = 1
.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("boostbench needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
