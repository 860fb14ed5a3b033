"""Random histories of a run: whatever happens between two right resumes, nothing stored is lost."""

import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import etude
from etude.runs.archive import Damaged
from etude.runs.checkpoints import read_checkpoint
from tests.resume.stateful import RUN
from tests.support.running import status, tiny, weights, write

ENVIRONMENT = "from gymnasium.envs.classic_control import CartPoleEnv as Pole\n"
MISTAKES = [
    {"max_steps": 32},
    {"hyperparameters.buffer_size": 64},
    {"hyperparameters.save_replay_buffer": False},
    {"environment_parameters": None},
    {"evaluation.episodes": 2},
    {"evaluation": None},
    {"keep_checkpoints": 1},
    {"env_settings.seed": 2},
    {"network_settings.hidden_units": 8},
]
FILES = ["result.json", "progress.csv", "configuration.yaml", "Agent/*", "run_logs/*.json", "checkpoint"]


class Collapse:
    """The first result stays the best."""

    def on_train_result(self, result):
        result["evaluation/episode_reward_mean"] = -result["timesteps_total"]


class Kill:
    """Copies the run as a kill would leave it, with a row newer than its checkpoint."""

    def on_result_logged(self, result):
        shutil.copytree(RUN, "killed")
        raise KeyboardInterrupt


def config():
    done = {"measure": "reward", "threshold": 1, "min_lesson_length": 8}
    lessons = [{"name": "long", "value": 1.0, "completion_criteria": done}, {"name": "short", "value": 0.5}]
    behavior = {"summary_freq": 128, "checkpoint_interval": 128, "keep_checkpoints": 2}
    return tiny(
        "dqn",
        "pole.py:Pole",
        behavior | {"hyperparameters": {"buffer_size": 100_000}},
        {"max_episode_steps": 20},
        environment_parameters={"length": {"curriculum": lessons}},
        evaluation={"interval": 128, "episodes": 1},
    )


class History:
    def __init__(self, rng):
        self.rng, self.steps, self.moves, self.stored = rng, 0, 0, {}
        Path("project0").mkdir()
        os.chdir("project0")
        Path("pole.py").write_text(ENVIRONMENT)
        write(config())
        self.learn(256)
        self.best, self.replay = weights(RUN, "best"), 256

    def learn(self, more, overrides=(), callbacks=()):
        self.steps += more
        overrides = {"max_steps": self.steps, **dict(overrides)}
        run = etude.learn(
            "c.yaml", resume_or_start=True, overrides=overrides, callbacks=[Collapse(), *callbacks]
        )
        rows = {row["timesteps_total"]: row["learner/value_loss"] for row in run.results}
        assert len(rows) == len(run.results) and list(rows) == sorted(rows)
        assert rows.keys() >= self.stored.keys()
        assert all(rows[steps] == loss for steps, loss in self.stored.items())
        self.stored = rows
        return run.results[-1]

    def train(self):
        row = self.learn(256)
        assert row["lesson/length"] == 1 and row["learner/replay_size"] > self.replay
        assert (
            status(RUN)["behaviors"]["Agent"]["best_checkpoint"] == 128 and weights(RUN, "best") == self.best
        )
        self.replay = row["learner/replay_size"]

    def mistake(self):
        with suppress(etude.SettingsError):
            self.learn(256, self.rng.choice(MISTAKES))

    def kill(self):
        with pytest.raises(KeyboardInterrupt):
            self.learn(128, callbacks=[Kill()])
        shutil.rmtree(RUN)
        Path("killed").rename(RUN)

    def move(self):
        self.moves += 1
        old = Path.cwd()
        os.chdir(shutil.move(old, old.with_name(f"project{self.moves}")))

    def damage(self):
        """One file, which the next right resume must make good."""
        self.train()
        pattern = self.rng.choice(FILES)
        if pattern == "checkpoint":
            pattern = f"checkpoints/{self.steps}/*/*.*"
            del self.stored[self.steps]  # that row is trained again, perhaps with other schedules
        path = self.rng.choice(sorted(RUN.glob(pattern)))
        data = path.read_bytes()
        path.unlink()
        if self.rng.random() < 0.5:
            path.write_bytes(data[: len(data) // 3] + data[len(data) // 3 + 40 :])
        if "checkpoints" in pattern:
            with pytest.raises(Damaged):
                read_checkpoint(RUN / "checkpoints" / str(self.steps))
        self.train()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_lost(seed):
    rng = random.Random(seed)
    history = History(rng)
    for event in rng.choices(["train", "kill", "mistake", "move", "damage"], [1, 2, 4, 2, 2], k=10):
        getattr(history, event)()
    history.train()
