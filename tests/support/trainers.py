"""The class that drives each trainer, for tests that watch or spoil what it is given."""

from etude.learning.off_policy import OffPolicyTrainer
from etude.learning.on_policy import OnPolicyTrainer
from etude.settings.trainers import TRAINERS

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
