"""What can be tested of the work on a cluster without starting Ray."""

import shutil
import socket
import sys
from pathlib import Path

import pytest

import etude
from etude.cluster import shipping
from etude.host.imports import resolve
from etude.sampling.remote import warn_of_short_trips
from etude.settings import for_training, load
from etude.sweeps.mirror import Source, apply
from tests.support.running import ON_POLICY, clockless, tiny, weights, write


@pytest.fixture(autouse=True)
def never_starting_ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")  # so that what `connected` sets is undone


def on_ray(address, workers=2):
    return etude.learn(tiny(env_settings={"ray": address, "num_workers": workers}))


@pytest.mark.parametrize(
    ("address", "workers", "words"),
    [
        ("local", 2, r'pip install "\.\[ray\]"'),
        ("local", 0, "from 1 to --num-envs"),
        ("local", 5, "from 1 to --num-envs"),
        ("head", 2, "not a Ray address"),
        ("ray://127.0.0.1:10001", 2, "not a Ray address"),
    ],
)
def test_a_run_that_cannot_use_ray_is_refused(address, workers, words):
    with pytest.raises(etude.SettingsError, match=words):
        on_ray(address, workers)
    assert not Path("results").exists()


def test_an_address_where_nothing_listens_is_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(etude.SettingsError, match="No Ray cluster answers"):
            on_ray(f"127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    ("trainer", "rows", "warns"), [("sac", 1, True), ("dqn", 8, True), ("dqn", 64, False), ("ppo", 8, False)]
)
def test_a_small_train_freq_gets_a_warning(trainer, rows, warns, caplog):
    settings = for_training(
        load(tiny(trainer), {} if trainer in ON_POLICY else {"hyperparameters.train_freq": 4 * rows})
    )
    warn_of_short_trips(*settings.behaviors.values(), 4)
    assert ("train_freq: 256" in caplog.text) == warns


def files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"def where():\n    return {name!r}, __file__\n")


def test_code_and_its_data_travel_but_secrets_results_and_packages_do_not(monkeypatch):
    wanted = ["work/env.py", "work/maps/one.txt", "elsewhere/hooks.py"]
    files(*wanted, "work/.env", "work/.git/config", "work/venv/pyvenv.cfg", "work/results/s/sweep.json")
    files("work/old/run_logs/learn.log", "unrelated/file.py")
    top = Path.cwd()
    monkeypatch.chdir("work")
    settings = for_training(load(write(tiny(env="env.py:where", callbacks=["../elsewhere/hooks.py:where"]))))
    code = shipping.pack([settings], Path("results"))
    assert set(code.files) == {str(top / name) for name in [*wanted, "work/c.yaml"]}

    assert (code.unpack(top / "node") / "maps/one.txt").is_file()
    there = shipping.relocated(settings, top / "node")
    for reference, name in ((there.env_settings.env, wanted[0]), (there.callbacks[0].name, wanted[2])):
        written, path = resolve(reference, there.import_paths)()
        assert (written, Path(path).is_relative_to(top / "node")) == (name, True)
    assert shipping.pack([for_training(load(write(tiny())))], Path("results")).files == {}


def test_a_folder_that_is_too_large_to_send_is_refused():
    with Path("video.mp4").open("wb") as file:
        file.truncate(shipping.MOST_BYTES + 1)
    with pytest.raises(etude.SettingsError, match="too large to send"):
        shipping.pack([for_training(load(tiny(env="env.py:Env")))], Path("results"))


def contents(folder):
    return {
        path.relative_to(folder): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")
    }


def test_a_mirror_follows_a_run_and_can_be_resumed_at_any_point():
    source, offsets = Source(Path("results/ppo")), []

    class Mirroring:
        def on_result_logged(self, result):
            changes = source.changes()
            offsets.append(changes.written["result.json"][0])
            apply(changes, Path("copy"))
            shutil.copytree("copy", f"results/copy{result['timesteps_total']}")

    behavior = {"checkpoint_interval": 256, "keep_checkpoints": 1}
    run = etude.learn(tiny(behavior=behavior), callbacks=[Mirroring()])
    apply(source.changes(), Path("copy"))
    assert contents("copy") == contents(run.path)
    assert offsets[0] == 0 < offsets[1] < offsets[2]  # only new rows travel
    assert source.changes().written == {}
    for steps in (256, 768):
        resumed = etude.learn(run_id=f"copy{steps}", resume=True)
        assert (clockless(resumed.path), weights(resumed.path)) == (clockless(run.path), weights(run.path))
