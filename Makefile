PYTHON ?= python3
# Only pyenv reads PYENV_VERSION.
NEWEST_PYTHON ?= PYENV_VERSION=3.13 python3.13
OLDEST_PYTHON ?= PYENV_VERSION=3.11 python3.11
PEERS ?= light-peers
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# One process for each core, with one thread each, so that they do not wait for each other.
PYTEST := -m pytest -q -W error -n auto --maxprocesses 4 --dist loadfile
test newest oldest: export OMP_NUM_THREADS = 1

.PHONY: bench claims demo docs docs-update lint newest oldest peers screenshots test wheel

demo: .venv/has-base
	$(BIN)/python examples/demo_table.py build/demo/patients.csv patients
	$(BIN)/ermlab audit build/demo/patients.csv --target progression --positive fast \
		--model sklearn.discriminant_analysis:LinearDiscriminantAnalysis \
		--against sklearn.tree:DecisionTreeClassifier --require "auc>=0.7" --holdout 0.4 \
		--title "Predicting fast progression of diabetes" --out build/demo

claims: .venv/has-base
	$(BIN)/ermlab reproduce --quick --out build/claims

test: .venv/has-dev
	$(BIN)/python $(PYTEST)

# These two leave out PyTorch, whose default build takes several GB. PEERS=peers adds it.
newest:
	$(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager \
		--editable ".[dev,$(PEERS)]"
	.venv-newest/bin/python $(PYTEST)

# Each "name>=version" of pyproject.toml becomes the constraint name==version.
# Old libraries call what their own, newer dependencies have deprecated, so those warnings pass.
oldest:
	$(OLDEST_PYTHON) -m venv .venv-oldest
	grep -oE '"[a-z][^" ]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' \
		> .venv-oldest/floors.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/floors.txt \
		--editable ".[dev,$(PEERS)]"
	.venv-oldest/bin/python $(PYTEST) -W ignore::DeprecationWarning

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .venv/has-peers

# PAGES="README.md docs/twins.md" runs the examples of those pages only.
docs: .venv/has-docs
	$(BIN)/python .ci/write_reference.py
	$(BIN)/python .ci/check_examples.py $(PAGES)
	$(BIN)/ermlab explore --out docs/explorer.html
	PATH="$(abspath $(BIN)):$$PATH" zensical build --strict --clean

docs-update: .venv/has-docs
	$(BIN)/python .ci/write_reference.py --update
	$(BIN)/python .ci/check_examples.py --update $(PAGES)

screenshots: .venv/has-peers
	$(BIN)/python .ci/take_screenshots.py

wheel: .venv/has-base
	PYTHON=$(BIN)/python .ci/check-wheel

bench: .venv/has-bench
	$(BIN)/python benchmarks/histograms.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/kernels.py
	$(BIN)/python benchmarks/kernel_ensemble.py time $(DATA)
	$(BIN)/python benchmarks/kernel_ensemble.py memory
	$(if $(DATA),$(BIN)/python benchmarks/kernel_ensemble.py accuracy $(DATA))
	$(BIN)/python benchmarks/audit.py
	$(if $(MIXED),$(BIN)/python benchmarks/audit_speed.py $(MIXED))
	$(BIN)/python benchmarks/gate.py
	$(BIN)/python benchmarks/rare_events.py
	$(BIN)/python benchmarks/reuse.py
	$(BIN)/python benchmarks/weak_slices.py power false time $(if $(MIXED),--data $(MIXED))
	$(BIN)/python benchmarks/folds.py
	$(BIN)/python benchmarks/fairness.py $(if $(PREDICTIONS),--data $(PREDICTIONS))
	$(BIN)/python benchmarks/leaderboards.py validity time million $(if $(PREDICTIONS),humaneval judges --data $(PREDICTIONS))
	$(BIN)/python benchmarks/validity.py
	$(BIN)/python benchmarks/metric_bounds.py validity auc threshold speed $(if $(DATA),rmse --data $(DATA))
	$(BIN)/python benchmarks/curves.py one_class coverage speed
	$(BIN)/python benchmarks/any_metric.py proved misses widths speed $(if $(PREDICTIONS),values --data $(PREDICTIONS))
	$(if $(DATA),$(BIN)/python benchmarks/checks.py $(DATA)/.. real leaks planted time)
	$(BIN)/python benchmarks/over_time.py $(DATA)
	$(BIN)/python benchmarks/diagnoses.py $(DATA)
	$(BIN)/python benchmarks/laboratory.py
	$(BIN)/python benchmarks/workers.py
	$(BIN)/python benchmarks/tightness.py $(DATA)
	$(if $(DATA),$(BIN)/python benchmarks/accuracy.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/training_bounds.py $(DATA))
	$(if $(SPLITS),$(BIN)/python benchmarks/kernel_accuracy.py $(DATA) $(SPLITS))

.venv/has-base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/has-dev .venv/has-docs .venv/has-bench .venv/has-peers: .venv/has-%: .venv/has-base
	$(INSTALL) ".[$*]"
	touch $@
