PYTHON ?= python3
VENV ?= .venv
LOCK ?= requirements/dev.lock
BIN := $(VENV)/bin
DEMO := build/demo
export SPARK_LOCAL_IP := 127.0.0.1

.PHONY: help install demo test test-oldest test-kills lint bench soak lock

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 16

install: $(VENV)/.installed ## Install Decant, Spark and the tools into .venv, and Java if there is none
	@tools/ensure_java.sh $(VENV)

$(VENV)/.installed: $(LOCK) pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Decant needs Python 3.10 or newer: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement $(LOCK)
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

demo: install ## Clean a sample file through the UDF, and show before, after and the quarantine
	@$(BIN)/python -m tests.sample $(DEMO)/purchases.parquet
	$(BIN)/decant clean --input $(DEMO)/purchases.parquet --output $(DEMO)/clean --quarantine $(DEMO)/quarantine \
		--columns item,query --route udf --overwrite
	@$(BIN)/python -m tests.demo $(DEMO)

test: install ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-oldest: ## Run the tests on Python 3.10, Spark 3.5, pandas 1.5.3 and pyarrow 14
	$(MAKE) test VENV=.venv-oldest LOCK=requirements/oldest.lock PYTHON="$$(tools/find_python.sh 3.10)"

test-kills: install ## Kill real drivers and workers at random moments, and fill a disk (about 20 minutes)
	$(BIN)/pytest tests/kills

lint: install ## Run ruff on all code, and strict mypy and the import order on the source
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install build/cluster/jars/.done build/cluster/spark/.done ## Time the kernel and the job beside a Java UDF (needs Maven); ONLY=sources,shapes picks parts
	$(BIN)/python -m tests.benchmarks.run $(ONLY)

soak: install ## Repeat a large ORC run 40 times, and dump every stack if one stalls (needs jstack and py-spy)
	$(BIN)/python -m tests.benchmarks.soak 40

lock: ## Resolve the lock files again; needs uv
	uv pip compile -q --universal --python-version 3.10 --no-header --no-annotate \
		pyproject.toml requirements/dev.in -o requirements/dev.lock
	uv pip compile -q --python-version 3.10 --no-header --no-annotate \
		pyproject.toml requirements/dev.in requirements/oldest.in -o requirements/oldest.lock

include make/cluster.mk
