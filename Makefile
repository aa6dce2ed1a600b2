PYTHON ?= python3
PLUGIN ?= dist/roofdiff-qgis.zip
BIN := .venv/bin
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
# The test folders that finish quickly, and need neither PyTorch nor a browser.
QUICK := _support api buildings datasets geo parcels scoring

.PHONY: demo docs plugin quick test

demo: .venv/installed
	$(BIN)/roofdiff demo -o demo --overwrite

docs: .venv/installed-dev
	$(BIN)/python docs/scripts/command_line.py
	$(BIN)/mkdocs build --strict

plugin:
	mkdir -p $(dir $(PLUGIN))
	$(PYTHON) -m zipfile --create $(PLUGIN) qgis_plugin/roofdiff_qgis

quick: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(PYTEST) $(addprefix tests/,$(QUICK))

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST)

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[train,cluster,dev,docs]"
	command -v chromium || $(BIN)/playwright install chromium
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
