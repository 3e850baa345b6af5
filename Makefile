# Needs only Python 3.11+, a C compiler and make. Everything else goes into .tools/ and .venv/.

PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
ACTIONLINT := $(or $(shell command -v actionlint),$(wildcard .tools/bin/actionlint))

# The tests start hundreds of processes, and each would compile all its imports again.
unexport PYTHONDONTWRITEBYTECODE

# --inexact, so that one target does not uninstall the dependency group of another.
SYNC = "$(UV)" sync --inexact
RUN = "$(UV)" run --no-sync
# Empty when uv is on PATH, whose folders may have spaces that make cannot take in a prerequisite.
OWN_UV = $(filter .tools/uv/bin/uv,$(UV))

CYTHON = $(sort $(shell find stream_perceptron connectors -name '*.pyx' -o -name '*.px[di]'))
# -L follows the link to connectors, which gives its modules their full names.
STUBS = $(sort $(shell find -L stream_perceptron -name '*.pyi'))
COMPILED_MODULES = $(subst /,.,$(basename $(STUBS)))

.PHONY: install demo test test-slow lint bench stack fuzz clean

install: $(OWN_UV)
	$(SYNC) --all-extras --compile-bytecode

demo: $(OWN_UV)
	$(SYNC)
	$(RUN) stream-perceptron demo

# The broker's tests are the longest and often wait, so they go first, on three workers.
test: $(OWN_UV)
	$(SYNC) --all-extras --group test --group encoder
	$(RUN) pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-slow: $(OWN_UV)
	$(SYNC) --all-extras --group test
	$(RUN) pytest -m slow $(ARGS)

lint: $(OWN_UV)
	$(SYNC) --all-extras --group lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) cython-lint $(CYTHON)
	$(RUN) lint-imports --no-cache
	$(RUN) mypy
	$(RUN) python -m mypy.stubtest --mypy-config-file pyproject.toml \
		--allowlist .ci/stubtest-allowlist.txt --ignore-unused-allowlist $(COMPILED_MODULES)
	$(if $(ACTIONLINT),"$(ACTIONLINT)",@echo "actionlint is not installed: workflows not checked")

bench: $(OWN_UV)
	$(SYNC) --all-extras --group bench
	$(RUN) python -m benchmarks $(ARGS)

stack: install
	$(RUN) python -m deploy.stack $(ARGS)

fuzz: install
	$(RUN) tests/fuzz/run $(ARGS)

# .venv goes too: uv would take the package for installed and not rebuild the compiled modules.
clean:
	rm -rf .venv build dist *.egg-info .*_cache
	find stream_perceptron connectors \( -name '*.so' -o -name '*.pyd' \) -delete
	find . -name .tools -prune -o -name __pycache__ -prune -exec rm -rf {} +

# Debian's Python has no pip in a new venv without the python3-venv package.
.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv || { echo "On Debian or Ubuntu, install python3-venv."; exit 1; }
	.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
