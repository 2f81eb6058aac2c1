# Each target first builds .venv from requirements.lock, and gets uv if it is missing.

UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
INSTALLED := .venv/.installed
PYTORCH3D := .tools/pytorch3d
BLENDER := datasets/blender/requirements
COMPILE := $(UV) pip compile --generate-hashes --no-header --no-annotate --quiet
RUN := PATH="$(CURDIR)/.venv/bin:$$PATH" DVC_NO_ANALYTICS=1

.PHONY: repro fields transparent tryon test lint parity install libraries lock

repro: libraries
	$(RUN) viewbench check
	$(RUN) dvc repro

fields: install
	$(RUN) viewbench check
	$(RUN) dvc repro pipelines/fields/dvc.yaml

transparent: libraries
	$(RUN) viewbench check
	$(RUN) dvc repro pipelines/transparent/dvc.yaml

tryon: install
	$(RUN) viewbench check
	$(RUN) dvc repro pipelines/tryon/dvc.yaml

test: libraries
	$(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-logo

parity: install $(PYTORCH3D)
	$(RUN) PYTORCH3D_PYTHON="$(CURDIR)/$(PYTORCH3D)/bin/python" pytest tests/parity

install: $(INSTALLED)

libraries: install
	@.venv/bin/python -m viewbench.datasets.blender.client

lock: | $(UV)
	$(COMPILE) pyproject.toml --group dev --universal --python-version 3.14 --output-file requirements.lock
	$(COMPILE) $(BLENDER).in --no-config --python-version 3.13 --output-file $(BLENDER).lock

$(INSTALLED): requirements.lock pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip sync --quiet --python .venv --compile-bytecode --require-hashes requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	touch $@

# Debian's Python may have pip without venv, or venv without pip.
.tools/uv/bin/uv:
	python3 -m pip install --quiet --target .tools/uv uv || \
		(python3 -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv)

$(PYTORCH3D):
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge python=3.9 'pytorch3d=0.7.4=cpu*' 'numpy<2'
