import os
import signal
from pathlib import Path

import pytest

# Runs in this process and in child processes share one cache of compiled code, and compute alike.
os.environ["ETUDE_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "etude")
os.environ["SDL_VIDEODRIVER"] = "dummy"

# A background job or nohup ignores these, and so would the runs that tests must interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
