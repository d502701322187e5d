CACHE ?= $(or $(ADMISSION_READY_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/admission_ready)
export ADMISSION_READY_CACHE := $(CACHE)
PYTHON ?= python3
VENV := $(CACHE)/venv
TOOLS := $(VENV)/requirements.txt
export PATH := $(VENV)/bin:$(PATH)

.PHONY: build tools

build:
	cargo build --release --locked
	install -D "$(or $(CARGO_TARGET_DIR),target)/release/admission_ready" library/admission_ready

tools:
	@cmp -s tests/requirements.txt "$(TOOLS)" || { \
		$(PYTHON) -m venv "$(VENV)" && \
		"$(VENV)/bin/pip" install --quiet -r tests/requirements.txt && \
		cp tests/requirements.txt "$(TOOLS)"; }
