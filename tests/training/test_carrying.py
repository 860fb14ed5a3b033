"""Finding the replay buffer that a resume with `save_replay_buffer: false` left behind."""

from pathlib import Path

from etude.runs.checkpoints import Checkpoint
from etude.settings import load
from etude.training import carrying
from etude.training.history import History
from tests.support.running import tiny


def test_a_checkpoint_from_before_a_behavior_appeared_is_passed_over(monkeypatch):
    def saved(steps, **replays):
        behaviors = {name: {"trainer": {"replay": replay}} for name, replay in replays.items()}
        return Checkpoint(Path(str(steps)), {"steps": steps}, {"behaviors": behaviors})

    older, newest, history = saved(100, Other={"start": 0}), saved(200, Agent=None), History()
    monkeypatch.setattr(carrying, "set_aside", lambda folder: [older.path])
    monkeypatch.setattr(carrying, "read_checkpoint", lambda path: older)
    settings = load(tiny("dqn", behavior={"hyperparameters": {"save_replay_buffer": True}}))
    carrying.restore_older_replay(newest, None, settings, history)
    assert history.exact and newest.resume["behaviors"]["Agent"]["trainer"]["replay"] is None
