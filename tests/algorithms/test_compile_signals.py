import signal
import threading

import jax
import numpy as np
import pytest
from jax._src import compiler

from etude.compiled.backend import running_on
from etude.training.interrupts import Interrupted


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setenv("ETUDE_CACHE_DIR", "cache")


@pytest.fixture
def handlers():
    def stop(number, frame):
        raise Interrupted("SIGTERM", 128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    yield {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: stop}
    signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, Interrupted)]
)
def test_a_signal_is_raised_once_the_compiler_has_finished(number, raised, handlers, monkeypatch):
    compile_and_load, events = compiler.backend_compile_and_load, []

    def signalled(*arguments, **options):
        signal.raise_signal(number)
        executable = compile_and_load(*arguments, **options)
        events.append("compiled")
        return executable

    monkeypatch.setattr(compiler, "backend_compile_and_load", signalled)
    with running_on("cpu", 1):
        with pytest.raises(KeyboardInterrupt) as stopped:
            jax.jit(lambda it: it + 1)(np.ones(3))
            events.append("went on")
        assert {it: signal.getsignal(it) for it in handlers} == handlers
    assert (stopped.type, events) == (raised, ["compiled"])


def test_a_compilation_that_fails_gives_the_signals_back(handlers, monkeypatch):
    monkeypatch.setattr(compiler, "backend_compile_and_load", lambda *_, **__: 1 / 0)
    with running_on("cpu", 1):
        with pytest.raises(ZeroDivisionError):
            jax.jit(lambda it: it + 1)(np.ones(3))
        assert {it: signal.getsignal(it) for it in handlers} == handlers


def test_another_thread_can_compile():
    results = []
    with running_on("cpu", 1):
        thread = threading.Thread(target=lambda: results.append(jax.jit(lambda it: it + 1)(np.float32(2))))
        thread.start()
        thread.join()
    assert results == [3]
