import pytest

from etude.sweeps import launch, runner
from etude.sweeps.trial import train
from etude.training.interrupts import Interrupter


@pytest.fixture
def started(monkeypatch):
    """The jobs so far. They run in this process, which saves starting one for each."""
    jobs = []

    class InProcess:
        def __init__(self, job):
            jobs.append(job)
            self.ending = train(job, Interrupter())

        def poll(self):
            return self.ending

        def stop(self):
            pass

    monkeypatch.setattr(launch, "JobProcess", InProcess)
    monkeypatch.setattr(runner, "_POLL_SECONDS", 0)
    return jobs
