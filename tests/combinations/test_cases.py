"""The pairs that the docs' table does not list. `benchmarks/combinations` runs them all in full."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.combinations.configs import config_of
from benchmarks.combinations.features import ALLOWED, covering, pairs_of
from etude.settings import load
from etude.settings.unity import is_unity
from etude.training.casting import cast_behaviors
from etude.training.parts import hindsight_goals, probe_first_episode
from etude.training.plugins import with_plugins
from tests.support.running import ROOT

CASES = covering(seed=0)


def test_the_cases_hold_every_allowed_pair_and_no_other():
    assert set().union(*map(pairs_of, CASES)) == set(ALLOWED)


@pytest.mark.slow
def test_no_case_is_refused_for_its_settings_or_its_spaces():
    for case in CASES:
        settings = with_plugins(cast_behaviors(load(config_of(case, Path.cwd())), None))
        if not is_unity(settings) and case["backend"] not in ("gymnax", "envpool"):  # which are slow to make
            spec, _ = probe_first_episode(settings, 1)
            hindsight_goals(settings, spec, "Walker")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark forks.")
def test_a_sample_of_the_cases_survives_a_kill_and_is_evaluated_and_exported():
    options = ["--seed=1", "--sample=3", "--no-refusals", "--out", Path.cwd()]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.combinations", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0 and "3 of 3 cases passed" in done.stdout, done.stdout + done.stderr
