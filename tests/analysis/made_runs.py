"""Run folders with chosen results, written by the product's own writers."""

import json

import yaml
from click.testing import CliRunner

from etude.runs.folder import RunFolder
from etude.runs.results import ResultWriter
from etude.runs.status import Status
from etude_cli.main import etude

REWARD = "episode_reward_mean"
NAN, INF = float("nan"), float("inf")


def settings(seed=1, learning_rate=0.001, env="CartPole-v1", behavior=None, **sections):
    own = {"trainer_type": "ppo", "max_steps": 9000, "hyperparameters": {"learning_rate": learning_rate}}
    return {
        "behaviors": {"Pole": own | (behavior or {})},
        "env_settings": {"env": env, "seed": seed},
        **sections,
    }


def make_run(path, rewards=(), columns=None, status="finished", every=1000, **changes):
    """A row for each reward. `columns` maps further keys to a value for each row, with `...` for no key."""
    folder = RunFolder(path)
    folder.logs.mkdir(parents=True)
    folder.configuration.write_text(yaml.safe_dump(settings(**changes)))
    writer = ResultWriter(folder, ["Pole"])
    for index, reward in enumerate(rewards):
        row = {"timesteps_total": every * (index + 1), REWARD: reward}
        writer.write(row | {key: it[index] for key, it in (columns or {}).items() if it[index] is not ...})
    writer.close()
    Status(status, run_id=path.name, timesteps_total=every * len(rewards)).write(folder)
    return folder


def make_trial(path, rows, **params):
    """As Ray Tune writes one: nested rows that repeat the config, and bare NaN."""
    path.mkdir(parents=True)
    (path / "params.json").write_text(json.dumps(params))
    (path / "result.json").write_text("".join(f"{json.dumps(row | {'config': params})}\n" for row in rows))
    return path


def make_nan_trials(path):
    """Ray Tune itself names variant 2 the best ever here, because a NaN erases variant 0's peak."""
    variants = [[NAN, 100, NAN, 3], [NAN] * 4, [10, 20, 30, 40], [NAN, 50, 60, NAN]]
    for variant, rewards in enumerate(variants):
        rows = [
            {REWARD: it, "timesteps_total": 1000 * (i + 1), "done": False} for i, it in enumerate(rewards)
        ]
        rows[2]["evaluation"] = {REWARD: 7.0 * variant}
        make_trial(path / f"f_variant={variant}", rows, variant=variant, lr=0.0003)


def invoke(*arguments):
    return CliRunner().invoke(etude, list(map(str, arguments)), catch_exceptions=False)


def json_lines(result):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in result.stdout.splitlines()]
