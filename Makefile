PYTHON_VERSION := $(shell cat .python-version)
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(PYTHON_VERSION)".split("."))))'
# The version in .python-version if it is installed, otherwise a newer one.
PYTHON ?= $(shell for name in python$(PYTHON_VERSION) python3 python3.15 python3.16; do \
	$$name $(CHECK_VERSION) 2>/dev/null && break; done; echo $$name)
VENV ?= .venv
BIN := $(VENV)/bin
# Keeps tools that load the settings away from a real site. Each target has its own directory.
TEMPORARY_SITE = CARSITE_DATA_DIR=$(VENV)/$@-data DATABASE_URL=
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8

.PHONY: run setup test test-postgres test-system check lint bench faults messages lock FORCE

run: $(VENV)/run.installed
	$(BIN)/python manage.py serve $(ARGS)

# Also compiles the bytecode and the kernels, so that no command or test process has to.
setup: $(VENV)/test.installed
	@$(BIN)/python -m compileall -q carsite ratings
	@rm -rf $(VENV)/$@-data
	@$(TEMPORARY_SITE) $(BIN)/python manage.py migrate --verbosity 0
	@$(TEMPORARY_SITE) $(BIN)/python manage.py shell --no-imports \
		--command "from ratings.operations.warmup import warm_up; warm_up()"
	@$(TEMPORARY_SITE) $(BIN)/python manage.py recompute >/dev/null

test: setup
	DATABASE_URL= $(PYTEST) --dist worksteal $(ARGS)

# The deployment tests start their own PostgreSQL servers, in `test-system`.
test-postgres: $(VENV)/check.installed
	$(BIN)/python -m tests.support.postgres $(PYTEST) --dist worksteal \
		--database-only -m "" --ignore tests/e2e $(ARGS)

test-system: $(VENV)/check.installed
	DATABASE_URL= $(PYTEST) --dist loadfile -m "browser or system" $(ARGS)

check: lint test test-postgres test-system

lint: $(VENV)/check.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(TEMPORARY_SITE) $(BIN)/mypy

bench: $(VENV)/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)

# Needs the PostgreSQL server, unless ARGS="--database sqlite".
faults: $(VENV)/check.installed
	$(BIN)/python -m benchmarks.faults $(ARGS)

# Needs GNU gettext.
messages: $(VENV)/run.installed
	$(BIN)/python manage.py makemessages --locale ru --no-location --no-obsolete --no-wrap \
		--ignore tests --ignore benchmarks
	msgfmt --check -o ratings/locale/ru/LC_MESSAGES/django.mo ratings/locale/ru/LC_MESSAGES/django.po

# Needs uv. Upgrades to the latest releases; check.txt constrains the other lock files.
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate
lock:
	$(LOCK) --upgrade --extra postgres --group check -o requirements/check.txt
	$(LOCK) --upgrade -c requirements/check.txt -o requirements/run.txt
	$(LOCK) --upgrade -c requirements/check.txt --group test -o requirements/test.txt
	$(LOCK) --upgrade -c requirements/check.txt --extra postgres --group bench -o requirements/bench.txt

# An environment of an older Python is recreated. The site's data is in data/, which stays.
$(VENV)/pyvenv.cfg: $(shell $(BIN)/python $(CHECK_VERSION) 2>/dev/null || echo FORCE)
	@$(PYTHON) $(CHECK_VERSION) 2>/dev/null || { echo "carsite needs Python $(PYTHON_VERSION) or newer." \
		"Install it, or name yours, as in: make run PYTHON=/opt/bin/python$(PYTHON_VERSION)" >&2; exit 1; }
	$(PYTHON) -m venv --clear $(VENV) || { rm -f $@; exit 1; }
	@touch $@

$(VENV)/%.installed: requirements/%.txt $(VENV)/pyvenv.cfg
	@echo "Installing $<"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $< || { \
		$(BIN)/python -V | grep -qF " $(PYTHON_VERSION)." || echo "On this Python, pip has to compile" \
		"CleverCSV. Install a C compiler, or install Python $(PYTHON_VERSION) and delete $(VENV)." >&2; exit 1; }
	@touch $@

# Orders the installs, so that `make -j` never runs pip twice at once in one environment.
$(VENV)/test.installed: | $(VENV)/run.installed
$(VENV)/check.installed: | $(VENV)/test.installed
