SHELL := bash
.SHELLFLAGS := -euo pipefail -c
MAKEFLAGS += --no-print-directory

CACHE ?= $(or $(ADMISSION_READY_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/admission_ready)
PYTHON ?= python3
VENV := $(CACHE)/venv
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
KUBERNETES_VERSIONS ?= $(or $(KUBERNETES_VERSION),1.30 1.31 1.32 1.33 1.34)

export ADMISSION_READY_CACHE := $(CACHE)
export PATH := $(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/tests
export KUBECACHEDIR := $(TARGET)/kubectl-cache
# Ansible refuses to start without a UTF-8 locale, or with non-blocking stdio.
export LC_ALL := C.UTF-8
BLOCKING := </dev/null 2>&1 | cat
# From 2.19, ansible-core sets this warning off at every start.
export PYTHONWARNINGS := ignore:DSA is deprecated

# Tests and the demo take the debug binary from here, and leave library/ to the release.
export ADMISSION_READY_LIBRARY := $(TARGET)/debug/library

# docs/contributing/testing.md says what THOROUGH=1 adds.
ifndef THOROUGH
export ANSIBLE_CORES ?= oldest
QUICK := -m "not thorough"
endif

PYTHON_SOURCE := $(wildcard plugins/action plugins/plugin_utils \
	packaging/*.py tests/testbed tests/bench tests/demo/*.py tests/e2e/lab tests/e2e/kubespray) \
	$(filter-out tests/e2e/test_%,$(wildcard tests/e2e/*.py)) \
	$(addprefix tests/monitoring/,__init__.py audit.py prometheus.py) \
	$(filter-out %/conftest.py %/test_page.py,$(wildcard tests/browser/*.py)) \
	$(filter-out %/test_designed.py,$(wildcard tests/rolling/*.py))
PYTEST := pytest -c .config/pytest.ini --rootdir .

.PHONY: build debug tools docs demo picture lint test test-build test-rust test-ansible test-molecule test-rolling test-monitoring test-browser test-releases test-rollouts test-matrix e2e bench releases check-releases

build:
	cargo build --release --locked
	install -D "$(TARGET)/release/admission_ready" library/admission_ready

# Beside a test, so that the libraries get the features of `cargo test` and are built once.
debug:
	cargo build --locked --profile test --bins --test docs
	install -C -D "$(TARGET)/debug/admission_ready" "$(ADMISSION_READY_LIBRARY)/admission_ready"

# Installs once for each content of the requirements.
tools:
	@cmp -s tests/requirements.txt "$(VENV)/requirements.txt" || { \
		echo "Installing tests/requirements.txt into $(VENV)" && $(PYTHON) -m venv "$(VENV)" && \
		"$(VENV)/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt && \
		cp tests/requirements.txt "$(VENV)"; }
	@python -m testbed install-ansible >/dev/null

# Writes what the code's tables give into the manual, the module's documentation and the role.
docs:
	WRITE_DOCS=1 cargo test --locked --test docs what_is_generated

releases: tools
	python packaging/releases.py $(KUBERNETES_VERSIONS)

check-releases: tools
	python packaging/releases.py --check $(KUBERNETES_VERSIONS)

demo: tools debug
	@python -u -m demo $(BLOCKING)

lint: tools
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	ruff check --config .config/ruff.toml
	ruff format --config .config/ruff.toml --check
	mypy --config-file .config/mypy.ini $(PYTHON_SOURCE)
	ansible-lint $(BLOCKING)
	"$$(python -c 'from testbed import programs; print(programs.install_actionlint())')" .github/workflows/*.yml

PHASES := test-rust test-rolling test-ansible test-molecule test-monitoring test-releases test-browser
TIMES := $(TARGET)/test-times

# Installing waits for the network, and each phase for its servers, so they run side by side.
test:
	@mkdir -p "$(TARGET)" && : >"$(TIMES)"
	@trap 'echo; cat "$(TIMES)"; printf "%5d s  in all\n" $$SECONDS' EXIT; \
		$(MAKE) --jobs timed-tools timed-test-build; \
		$(if $(THOROUGH),$(MAKE) timed-lint;) \
		$(MAKE) --jobs --keep-going --output-sync=recurse $(PHASES:%=timed-%) MADE="tools debug"

timed-%:
	@$(MAKE) $(MADE:%=--assume-old=%) $* && verdict=passed || verdict=FAILED; \
		printf '%5d s  %-14s %s\n' $$SECONDS $* $$verdict >>"$(TIMES)"; [ $$verdict = passed ]

test-build: debug
	cargo test --locked --no-run

test-rust: tools
	cargo test --locked -- --test-threads 6 $(if $(THOROUGH),--include-ignored)

test-ansible: tools debug
	$(PYTEST) --numprocesses 2 --dist worksteal $(QUICK) tests/role tests/collection tests/manual --ignore tests/collection/dist

test-molecule: tools debug
	molecule test $(BLOCKING)

test-rolling: tools debug
	$(PYTEST) $(QUICK) tests/rolling

test-monitoring: tools debug
	$(PYTEST) $(QUICK) tests/monitoring

test-releases: tools
	$(PYTEST) $(QUICK) tests/releases

test-browser: tools debug
	$(PYTEST) $(QUICK) tests/browser

# Makes docs/report.png again.
picture: tools debug
	python -m browser

test-rollouts: tools debug
	python -u -m rolling
	python -u -m rolling --timed

test-matrix: tools
	for version in $(KUBERNETES_VERSIONS); do \
		KUBERNETES_VERSION=$$version cargo test --locked --test cluster -- --test-threads 6 --include-ignored; \
	done

# Needs root. The host is checked before anything is built. ONLY picks tests as pytest's -k does.
# KUBESPRAY names a checkout of kubespray, which adds its tests.
e2e: tools
	python -m e2e.lab --check-host
	$(MAKE) build dist
	ADMISSION_READY_LIBRARY=library python -m e2e.lab $(PYTEST) --verbose --capture=no -k "$(ONLY)" tests/e2e \
		$(if $(KUBESPRAY),,--ignore tests/e2e/test_kubespray.py)

bench: tools build
	python -m bench

include packaging/dist.mk
