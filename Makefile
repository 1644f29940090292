PYTHON ?= python3
PYTHONS ?= python3.12 python3.13
BIN := .venv/bin
# .venv installs fastText and KenLM from this folder, and the images can too.
COMPILED := build/compiled
COMET := build/comet
PIP = $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt \
	--find-links $(COMPILED)
export PATH := $(CURDIR)/$(BIN):$(PATH)
export PARATUNE_DATA ?= $(abspath $(wildcard ../shared/data))
export COMET_PYTHON ?= $(if $(wildcard $(COMET)/.installed),$(CURDIR)/$(COMET)/bin/python)

# These variables configure `make images`, and docs/docker.md explains them.
BUILD ?= $(notdir $(firstword $(shell command -v docker; command -v podman) buildah)) build
REGISTRY ?= localhost
TAG ?= $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' cli/paratune/__init__.py)
IMAGES ?= score controller clean backtranslate train finetune decode rerank marian
BUILD_OPTIONS := $(if $(BASE),--build-arg BASE=$(BASE)) \
	$(if $(TORCH_INDEX),--build-arg TORCH_INDEX=$(TORCH_INDEX)) \
	$(if $(WHEELS),--build-context wheels=$(abspath $(WHEELS))) \
	$(if $(PRECOMPILED),--build-context precompiled=$(abspath $(PRECOMPILED))) \
	$(if $(MODELS),--build-context models=$(abspath $(MODELS))) \
	$(if $(CA),--secret id=ca$(shell echo ,)src=$(CA))

.PHONY: install demo test test-long test-cluster test-kills test-limits test-pythons bench bench-gpu check images lmplz comet compiled constraints

install: .venv/.development

demo: .venv/.runtime
	$(BIN)/paratune run demo --out runs/demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not long"

test-long: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m long \
		tests/long tests/system tests/integration tests/unit

test-kills: install
	$(BIN)/pytest --numprocesses 2 tests/kills

test-limits: install
	FULL_SIZE=1 $(BIN)/pytest tests/system/test_reader_limits.py

test-pythons:
	tests/pythons.sh $(PYTHONS)

test-cluster: install
	tests/cluster/run.sh

bench: export COMET_PYTHON = $(CURDIR)/$(COMET)/bin/python
bench: install comet
	$(BIN)/python -m benchmarks $(BENCH)

# On a GPU, CTranslate2 needs cuBLAS 12, whichever version torch has brought.
bench-gpu: .venv/.runtime
	$(PIP) nvidia-cublas-cu12
	$(BIN)/python -m benchmarks.gpu $(BENCH)

images:
	set -e; for image in $(IMAGES); do \
		DOCKER_BUILDKIT=1 BUILDAH_LAYERS=true $(BUILD) $(BUILD_OPTIONS) --file containers/Dockerfile \
			--target $$image --tag $(REGISTRY)/paratune-$$image:$(TAG) .; \
	done

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lmplz: $(BIN)/lmplz

comet: $(COMET)/.installed

compiled: $(COMPILED)/.wheels $(COMPILED)/lmplz

constraints: install
	sed -i '2,$$d' constraints.txt
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >> constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(COMPILED)/.wheels
	$(PIP) --editable . kenlm
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(COMPILED)/.wheels
	$(PIP) --editable '.[dev,hf,marian,wmt]' kenlm
	touch $@ .venv/.runtime

# unbabel-comet gets an environment of its own. A .pth file lends it the rest of .venv, torch included.
$(COMET)/.installed: tests/comet-requirements.txt | .venv/.development
	$(BIN)/python -m venv --clear --without-pip $(COMET)
	$(BIN)/pip --python $(COMET) install --quiet --no-deps --requirement $<
	echo $(CURDIR)/.venv/lib/python*/site-packages > $$(echo $(COMET)/lib/python*/site-packages)/borrowed.pth
	touch $@

$(COMPILED)/.wheels: | $(BIN)/pip
	containers/compile.sh wheels $(BIN)/pip constraints.txt $(COMPILED)
	touch $@

$(COMPILED)/lmplz: | $(BIN)/pip
	containers/compile.sh programs $(BIN)/pip constraints.txt $(COMPILED)

$(BIN)/lmplz: $(COMPILED)/lmplz
	cp $(COMPILED)/build_binary $(COMPILED)/lmplz $(BIN)
