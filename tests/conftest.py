import atexit
import compileall
import gc
import itertools
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Libraries keep settings, caches and Ray's token in the home folder, and some find it as they are imported.
HOME = tempfile.mkdtemp(prefix="etude-home-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
os.environ.update(dict.fromkeys(("HOME", "USERPROFILE"), HOME))
for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "MPLCONFIGDIR"):
    os.environ.pop(name, None)  # each then defaults to a place in the home folder

os.environ.pop("ETUDE_RESULTS_DIR", None)

# Runs in this process and in child processes share one cache of compiled code, and compute alike.
os.environ["ETUDE_CACHE_DIR"] = str(ROOT / ".pytest_cache" / "etude")
# Most runs here are so short that optimizing their code would take longer than running it.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false "
    "--xla_llvm_disable_expensive_passes=true --xla_cpu_parallel_codegen_split_count=1",
)
os.environ["SDL_VIDEODRIVER"] = "dummy"
# Or looking for ffmpeg runs Python between fork and exec, which can hang in a process that has JAX's threads.
os.environ["IMAGEIO_FFMPEG_NO_PREVENT_SIGINT"] = "1"

# A background job or nohup ignores these, and so would the runs that tests must interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True, scope="session")
def bytecode():
    """Where PYTHONDONTWRITEBYTECODE is set, each new process would compile the whole source again."""
    for source in ("cli", "trainers"):
        compileall.compile_dir(ROOT / source, quiet=2)


@pytest.fixture(autouse=True, scope="session")
def jax_on_one_thread():
    """JAX keeps the threads that it starts with, which must not depend on the test that comes first."""
    from etude.compiled.backend import running_on

    with running_on("cpu", 1):
        pass


@pytest.fixture(autouse=True, scope="session")
def collecting_seldom():
    """A full collection of this large process takes longer than a tiny run, which would begin with one."""
    from etude.host import ram

    ram._earlier_runs = itertools.cycle([False] * 39 + [True])
    gc.set_threshold(20_000, 10, 1000)


@pytest.fixture(autouse=True)
def watching_briefly(request, monkeypatch):
    """Watching for draws from global generators takes longer than the rest of a tiny run's sampling."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("etude.environments.generators.WATCHED_STEPS", 16)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """Runs import users' code from the working folder, and no later test may find it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield
    for name in sys.modules.keys() - before:
        if Path(getattr(sys.modules[name], "__file__", None) or "").is_relative_to(tmp_path):
            del sys.modules[name]
