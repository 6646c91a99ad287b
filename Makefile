# Airflow 3.4 refuses Python 3.15.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo down lint check test soak fuzz bench bench-quick large compat celery browser alerts

install: $(VENV)/installed

# uv resolves Airflow's dependencies in seconds, where pip takes minutes.
$(VENV)/installed: setup.cfg .python-version
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[airflow,sandbox,dev]'
	touch $@

demo: install
	$(BIN)/devstats sandbox up
	$(BIN)/devstats sandbox seed
	$(BIN)/devstats sandbox trigger
	@echo "Airflow is still running, at the address above. 'make down' stops it."

down: install
	$(BIN)/devstats sandbox down

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

check: lint
	$(BIN)/pytest tests/unit

# Each worker starts servers of its own. Much of a test's time is waiting, so three fill two cores.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

FAULTS ?= 520
soak: install
	$(BIN)/python -m tests.system.faults.soak $(FAULTS)

fuzz: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python atheris
	$(BIN)/python -m tests.system.faults.fuzz -max_total_time=600

# make bench SECTIONS="peers live" runs a part.
BENCH_DIR ?= build/bench
bench: install
	DEVSTATS_SANDBOX_DIR=$(BENCH_DIR) $(BIN)/python -m benchmarks $(SECTIONS)

bench-quick:
	$(MAKE) bench SECTIONS=quick

large: install
	$(BIN)/pytest tests/system/extended/test_large_rebuild.py

# Needs nginx on PATH. It downloads the older servers itself. FAB gets an environment of its own,
# since it holds some packages back.
INTEGRATION := $(BIN)/pytest tests/integration --numprocesses 3 --dist loadfile
compat: install
	@command -v nginx >/dev/null || { echo "make compat needs nginx on PATH."; exit 1; }
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-fab
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-fab --editable '.[airflow,sandbox,dev]' \
		apache-airflow-providers-fab
	.venv-fab/bin/pytest tests/system/compat --numprocesses 3 --dist loadfile -rP
	$(INTEGRATION) -m "not current_engine" --clickhouse 24.8 --kafka 3.9.1
	$(INTEGRATION) -m "not current_engine" --clickhouse 25.8
	$(INTEGRATION)

alerts:
	promtool test rules prometheus/alerts_test.yml

# Needs Chromium on PATH. The screenshots go to build/screenshots.
browser: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python playwright
	$(BIN)/pytest tests/system/extended/test_browser.py

# Needs PostgreSQL's initdb and postgres, and redis-server, on PATH.
# An environment of its own, since the Celery provider holds some packages back.
celery: install
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-celery
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-celery --editable '.[airflow,sandbox,dev]' \
		apache-airflow-providers-celery apache-airflow-providers-postgres 'celery[redis]'
	.venv-celery/bin/pytest tests/system/extended/test_celery.py
