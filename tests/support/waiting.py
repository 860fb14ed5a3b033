"""Waiting for what another process does."""

import time
from pathlib import Path


def wait_until(condition, process=None, talk=None, seconds=300):
    """Fails once `process` has ended, with what it said: in the file `talk`, or else on its pipe."""
    deadline = time.monotonic() + seconds
    while True:
        status = process and process.poll()  # first, as its last act may be what is waited for
        if condition():
            return
        assert status is None, (status, Path(talk).read_text() if talk else process.communicate()[1])
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_the_fault():
    """The one that `faults.arm` has set."""
    wait_until(Path("armed", "struck").exists)
