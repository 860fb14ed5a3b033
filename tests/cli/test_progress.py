"""What a pipe or a log file is told while work goes on."""

import logging
import threading
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

from etude import Run
from etude.curriculum import LessonStatus
from etude_cli import answers, heartbeat, standings
from etude_cli.headlines import summary_table
from etude_cli.lines import result_line
from tests.analysis.made_runs import make_run


def test_a_line_says_what_is_missing_and_what_a_lesson_waits_for():
    lesson = LessonStatus(parameter="gap", number=0, count=2, name="near", waiting_for="5 more episodes")
    row = {"timesteps_total": 2048, "time_total_s": 3725, "episode_reward_mean": None}
    assert result_line(row, 16000, [lesson]).split(" | ") == [
        "Step 2,048 of 16,000",
        "1:02:05",
        "no episode has ended since the last result",
        "gap: near (1 of 2), waiting for 5 more episodes",
    ]


def test_silent_work_gives_signs_of_life_until_it_ends(monkeypatch, caplog):
    monkeypatch.setattr(heartbeat, "_FIRST_SILENCE", 0.001)
    caplog.set_level(logging.INFO, "etude")
    beats = threading.Semaphore(0)
    before = set(threading.enumerate())
    with closing(heartbeat.Heartbeat(lambda: beats.release() or "step 7")):
        [thread] = set(threading.enumerate()) - before
        assert beats.acquire(timeout=60) and beats.acquire(timeout=60)
    thread.join(60)
    assert not thread.is_alive()
    assert caplog.messages[:2] == ["Still at work: step 7."] * 2


def test_the_closing_table_says_which_reward_it_has(tmp_path, capsys):
    columns = {"behavior": ["Pole"], "episode_reward_last100": [7], "self_play/elo": [1200]}
    folder = make_run(tmp_path / "a", [1], columns)
    folder.status.unlink()
    answers.show(summary_table(Run(folder.path)))
    assert " ".join(capsys.readouterr().out.split()) == (
        "Reward is over the last 100 episodes. Behavior Steps Reward Elo Pole 1,000 7 1,200"
    )


def test_a_piped_sweep_gives_signs_of_life_between_its_trials(monkeypatch):
    monkeypatch.setattr(standings, "Heartbeat", made := Mock())
    monitor = standings.SweepMonitor(quiet=False)
    [progress], beat = made.call_args.args, made.return_value
    assert progress() == "preparing the sweep"
    combinations = [SimpleNamespace(outcome=it, trials=[Mock(steps=600)]) for it in ("finished", None)]
    state = SimpleNamespace(combinations=combinations, plan=SimpleNamespace(count=3))
    for names, postponed in [("a", 0), ("ab", 0), ("bc", 1)]:
        monitor.watch(SimpleNamespace(state=state, running=dict.fromkeys(names)))
        assert beat.postpone.call_count == postponed
    assert progress() == "1 of 3 combinations ended, after 1,200 steps in all"
    monitor.runner = None
    monitor.close()
    beat.close.assert_called_once()
