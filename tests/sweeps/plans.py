"""Small sweeps, and a way to run them."""

from pathlib import Path

from etude.settings import for_training, load
from etude.sweeps import launch
from etude.sweeps.plan import Plan
from etude.sweeps.state import SweepClaim, SweepState
from tests.support.running import support, tiny

RATE, LENGTH = "hyperparameters.learning_rate", "env_settings.env_kwargs.length"


def plan_of(max_steps=256, env=None, top=(), **section):
    behavior = {"max_steps": max_steps, "summary_freq": 128}
    config = tiny(env=env or support("sweeping.py:Lever"), behavior=behavior, sweep=section, **dict(top))
    return Plan.of(for_training(load(config)))


def sweep(plan, run_id="s", jobs=1, **options):
    claim = SweepClaim(Path("results"), run_id)
    launch.launch_sweep(plan, claim, jobs=jobs, **options)
    return SweepState.read(claim.record).combinations
