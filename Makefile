PYTHON ?= python3
BIN := .venv/bin
INSTALL := @echo "Installing into .venv, which takes a minute or two." && \
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The tests that matter most. They take about a minute on two cores, and a new one must keep it so.
QUICK := \
	tests/resume/test_exactness.py::test_sigterm_and_then_kill_9_change_nothing \
	tests/resume/test_workers.py::test_any_number_of_workers_gives_the_same_run_and_may_change_at_a_resume \
	tests/resume/test_stored_keys.py \
	tests/resume/test_format1.py::test_its_policy_acts_as_it_did \
	tests/resume/test_format1.py::test_it_exports \
	tests/resume/test_format1.py::test_it_resumes \
	"tests/resume/test_format1.py::test_each_step_of_its_replay_gives_the_batch_that_it_gave[n_step]" \
	tests/environments/test_lanes.py \
	tests/algorithms/test_losses.py \
	tests/algorithms/test_maths.py \
	tests/algorithms/test_replay.py \
	tests/training/test_shipped_configs.py::test_the_demo_passes_every_lesson_with_randomization_on \
	tests/settings/test_loading.py \
	tests/settings/test_older.py \
	tests/settings/test_overrides.py \
	tests/cli/test_learn.py::test_a_run_writes_its_folder_and_prints_only_that

.PHONY: demo quick test test-slow lint protocol

demo: .venv/.base
	$(BIN)/learn configs/curriculum/CartPole.yaml --run-id demo --force

quick: .venv/.test
	$(PYTEST) $(QUICK)

test: .venv/.test
	$(PYTEST) -m "not slow"

# With XLA_FLAGS set, the tests leave JAX to compile as it does for users.
test-slow: .venv/.test
	XLA_FLAGS= $(PYTEST) -m slow

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

protocol: .venv/.test
	cd trainers/etude/environments/unity && \
		$(CURDIR)/$(BIN)/python -m grpc_tools.protoc -I. --descriptor_set_out=protocol.binpb protocol.proto

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test]"
	@touch $@

.venv/.lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test,lint]"
	@touch $@
