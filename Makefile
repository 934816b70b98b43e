# Every target sets up .venv first. It needs Python 3.11 or newer, and a C compiler to run anything.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-differential test-fuzz lint docs bench bench-models
.PHONY: bench-broad bench-eager bench-loops bench-scaling bench-text

demo: .venv/.has-product
	$(BIN)/irc train samples/xor.mlir -o xor.safetensors
	$(BIN)/irc run samples/xor.mlir --entry predict --weights xor.safetensors \
	    --input 4x2xf32=0,0,0,1,1,0,1,1

test: .venv/.has-tools
	$(BIN)/pytest -n auto

test-slow: .venv/.has-tools
	$(BIN)/pytest -n auto --slow

# For example: make test-differential RUN="--programs 500 --seed 1"
test-differential: .venv/.has-tools
	$(BIN)/python -m tests.differential $(RUN)

test-fuzz: .venv/.has-tools
	$(BIN)/python -m tests.fuzz $(RUN)

lint: .venv/.has-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The two pages that are generated from the declarations.
docs: .venv/.has-product
	$(BIN)/irc help ops --page > docs/ops.md
	$(BIN)/irc help passes --page > docs/passes.md

# The peers get an environment of their own. For example: make bench RACE="--rows mlp --peers XLA"
bench: .venv-bench/.has-peers
	.venv-bench/bin/python bench/race.py $(RACE)

bench-broad bench-eager bench-loops bench-scaling bench-text: bench-%: .venv-bench/.has-peers
	.venv-bench/bin/python bench/$*.py $(RACE)

# For example: make bench-models RACE=--int8
bench-models: .venv-bench/models/.complete
	.venv-bench/bin/python bench/imported.py .venv-bench/models $(RACE)

# timm would bring torchvision, and with it another build of PyTorch.
.venv-bench/models/.complete: bench/models.py | .venv-bench/.has-peers
	.venv-bench/bin/pip install --quiet --disable-pip-version-check transformers pillow onnxscript
	.venv-bench/bin/pip install --quiet --disable-pip-version-check --no-deps timm
	.venv-bench/bin/python bench/models.py .venv-bench/models
	@touch $@

.venv-bench/.has-peers: pyproject.toml bench/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --disable-pip-version-check -r bench/requirements.txt --editable .
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("irc needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.has-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.has-product
