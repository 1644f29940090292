PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)
export PARATUNE_DATA ?= $(abspath $(wildcard ../shared/data))

# For `make images`. docs/docker.md explains these.
BUILD ?= $(notdir $(firstword $(shell command -v docker; command -v podman) buildah)) build
REGISTRY ?= localhost
TAG ?= $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' cli/paratune/__init__.py)
IMAGES ?= score controller clean backtranslate train finetune decode rerank marian
BUILD_OPTIONS := $(if $(BASE),--build-arg BASE=$(BASE)) \
	$(if $(TORCH_INDEX),--build-arg TORCH_INDEX=$(TORCH_INDEX)) \
	$(if $(WHEELS),--build-context wheels=$(abspath $(WHEELS))) \
	$(if $(MODELS),--build-context models=$(abspath $(MODELS))) \
	$(if $(CA),--secret id=ca$(shell echo ,)src=$(CA))

.PHONY: install demo test test-long test-cluster test-kills bench check images lmplz constraints

install: .venv/.development

demo: .venv/.runtime
	$(BIN)/paratune run demo --out runs/demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-long: install
	$(BIN)/pytest --numprocesses 2 tests/long

test-kills: install
	$(BIN)/pytest --numprocesses 2 tests/kills

test-cluster: install
	tests/cluster/run.sh

bench: install
	$(BIN)/python -m benchmarks $(BENCH)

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

constraints: install
	sed -i '2,$$d' constraints.txt
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >> constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[dev,hf,marian,wmt]'
	touch $@ .venv/.runtime

$(BIN)/lmplz: | $(BIN)/pip
	containers/build-lmplz.sh .venv constraints.txt
