"""The trainers as cases of a test, and the class that drives each, to watch or spoil what it is given."""

import pytest

from etude.learning.off_policy import OffPolicyTrainer
from etude.learning.on_policy import OnPolicyTrainer
from etude.settings.trainers import TRAINERS

# These two differ from PPO and SAC only in their critics, which take much longer to compile.
EACH_TRAINER = [
    pytest.param(name, marks=pytest.mark.slow if name in ("poca", "tqc") else ()) for name in TRAINERS
]
CLASSES = {
    name: OnPolicyTrainer if kind.learns_from == "rollouts" else OffPolicyTrainer
    for name, kind in TRAINERS.items()
}


def spy(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)

    def recording(*arguments):
        calls.append((arguments, original(*arguments)))
        return calls[-1][1]

    monkeypatch.setattr(owner, method, recording)
    return calls
