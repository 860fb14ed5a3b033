"""Each fault gets its message, and leaves a run that resumes to the unbroken one."""

import errno
import os
import re

import pytest

import etude
from tests.resume.stateful import RUN, contents, interrupted, outcome, stateful
from tests.support.faults import arm
from tests.support.running import ON_POLICY, command, rows, status, write


def failure(config, **options):
    with pytest.raises(etude.TrainingError) as caught:
        etude.learn(config, **options)
    assert status(RUN)["status"] == "failed" and status(RUN)["reason"] in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("trainer", "fault", "message"),
    [
        ("ppo", "nan reward", "gave a non-finite reward"),
        ("sac", "infinite observation", "gave a non-finite observation"),
        ("dqn", "short observation", "gave the wrong shape of observation: (3,), where (4,) was declared"),
        ("ppo", "exception", "raised an exception in step"),
    ],
)
def test_a_fault_in_an_environment(trainer, fault, message, unbroken):
    expected = outcome(unbroken(trainer))
    arm(fault, at=110)
    text = failure(stateful(trainer))
    assert re.match(r"Environment 0 \((CartPole|Pendulum)-v1\) " + re.escape(message), text)
    assert re.search(r"at step 440 of the run.* parameters \{'m\w*': 0\.\d+, 'l\w*': ", text)
    if fault == "exception":  # an OSError, but not the disk's
        assert 'faults.py", line' in text and text.endswith("OSError: the simulator's licence has expired")
        assert "group.py" not in text and "Cannot write" not in text
    assert status(RUN)["timesteps_total"] == (384 if trainer in ON_POLICY else 416)
    etude.learn(resume=True)
    assert outcome() == expected


def test_a_non_finite_loss_is_never_saved(unbroken):
    expected = outcome(unbroken())
    arm("huge reward", at=110)
    assert re.match(
        r"Learning on CartPole-v1 gave a non-finite loss at step 512.*'masspole'", failure(stateful())
    )
    etude.learn(resume=True)
    assert outcome() == expected


@pytest.mark.parametrize("trainer", ["sac", "dqn"])
def test_a_learning_rate_that_ruins_the_weights_can_be_lowered(trainer):
    hyper = {"learning_rate": 1e30, "buffer_init_steps": 300}
    assert "non-finite loss at step 320" in failure(stateful(trainer, {"hyperparameters": hyper}))
    run = etude.learn(resume=True, overrides={"hyperparameters.learning_rate": 3e-4})
    assert run.status == "finished"


def test_a_non_finite_action_never_reaches_the_environment(unbroken, monkeypatch):
    from etude.networks.actor import Actor

    expected, act = outcome(unbroken("sac")), Actor.act

    class Spoil:
        def on_result_logged(self, result):
            patch.setattr(Actor, "act", lambda *given: (act(*given)[0] * float("nan"), act(*given)[1]))

    with monkeypatch.context() as patch:
        text = failure(stateful("sac"), callbacks=[Spoil()])
    assert "non-finite action" in text and "at step 260 of the run" in text
    etude.learn(resume=True)
    assert outcome() == expected


def test_a_fault_in_evaluation(unbroken):
    expected = outcome(unbroken())
    arm("exception", at=3, stage="evaluation")
    assert "failed in the evaluation episode with seed" in failure(stateful())
    assert (rows(RUN), status(RUN)["timesteps_total"]) == ([], 256)
    etude.learn(resume=True)
    assert outcome() == expected


@pytest.mark.parametrize(
    ("hook", "call"),
    [("on_episode_end", 15), ("on_train_result", 2), ("on_result_logged", 2), ("on_checkpoint", 2)],
)
def test_a_fault_in_a_callback(hook, call, unbroken):
    expected, calls, endings = outcome(unbroken()), [], []

    def fail(self, argument):
        calls.append(argument)
        if len(calls) == call:
            raise ValueError("the tracker is down")

    tracker = type("Tracker", (), {hook: fail, "on_train_end": lambda _, run: endings.append(run.status)})
    text = failure(stateful(), callbacks=[tracker()])
    assert re.match(rf"The callback Tracker.{hook} failed at step \d+", text)
    assert 'test_faults.py", line' in text and "ValueError: the tracker is down" in text
    assert endings == ["failed"]
    assert len(rows(RUN)) == (2 if hook == "on_checkpoint" else 1)  # a row that was not completed is cut
    etude.learn(resume=True)
    assert outcome() == expected


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EACCES])
def test_a_disk_that_stops_taking_anything(number, unbroken, monkeypatch):
    expected, before = outcome(unbroken()), {}

    def refuse(descriptor):
        raise OSError(number, os.strerror(number))

    class Fill:
        def on_checkpoint(self, path):
            if path.name == "512":
                before.update(contents(RUN / "checkpoints"))
                patch.setattr(os, "fsync", refuse)

    message = f"Cannot write to {RUN.resolve()}: {os.strerror(number)}"
    with monkeypatch.context() as patch:
        with pytest.raises(etude.TrainingError, match=message):
            etude.learn(stateful(), callbacks=[Fill()])
        with pytest.raises(etude.TrainingError, match=message):
            etude.learn(resume=True)
    assert contents(RUN / "checkpoints") == before
    etude.learn(resume=True)
    assert outcome() == expected


def test_the_command_reports_faults_with_status_1_and_says_how_to_go_on(unbroken):
    expected = outcome(unbroken())
    interrupted(stateful(), at=40)
    arm("full disk", at=100)
    done = command("learn", write(stateful()), "--resume", status=1)
    assert "File too large" in done.stderr and "Resume with: learn --run-id ppo --resume" in done.stderr
    assert "Traceback" not in done.stderr and done.stdout == "" and status(RUN)["status"] == "failed"

    arm("sys.exit", at=60)
    assert "raise SystemExit(0)" in command("learn", "--resume", status=1).stderr
    etude.learn(resume=True)
    assert outcome() == expected


def test_an_os_error_from_elsewhere_is_not_blamed_on_the_disk(monkeypatch):
    def fail(*arguments):
        raise OSError("no such device")

    monkeypatch.setattr("etude.learning.on_policy.OnPolicyTrainer.learn", fail)
    with pytest.raises(OSError, match="no such device"):
        etude.learn(stateful())
    assert status(RUN)["status"] == "failed"
