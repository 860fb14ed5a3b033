"""Against the real libraries: Weights & Biases offline, and MLflow on a local store."""

import os
import signal
from pathlib import Path

import pytest

import etude
from etude.trackers import MLflow, Wandb, tracker
from tests.analysis.made_runs import make_run
from tests.support.running import clockless, command, rows, support, tiny, weights, write
from tests.support.tracking import EndsAt, mlflow_runs, wandb_runs

STEPS = [256, 512, 768, 1024]
REWARD = "episode_reward_mean"


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/mlflow.db"  # which is MLflow's default there


def tracked(*others, **options):
    return tiny(callbacks=["etude.trackers:Wandb", "etude.trackers:MLflow", *others], **options)


def curve(results, step="timesteps_total"):
    return [(row[step], row[REWARD]) for row in results]


class Odd:
    def on_train_result(self, result):
        result |= {"cost (€)//..": 2.5, "note": "text", "nothing": None, "list": [1, 2]}


def test_both_get_the_settings_and_every_row_and_change_nothing(store, caplog):
    callbacks = [Odd(), Wandb(project="mine"), MLflow(store, experiment="mine", tags={"team": 7})]
    run = etude.learn(tiny(), run_id="a", callbacks=callbacks)
    assert not [record for record in caplog.records if record.name.startswith("etude.trackers")]

    [found] = wandb_runs().values()
    assert (found["project"], found["name"], found["group"]) == ("mine", "a", "")
    assert found["config"]["behaviors"]["Agent"]["max_steps"] == 1024
    assert [row["_step"] for row in found["rows"]] == STEPS
    assert [{key: it for key, it in row.items() if key[0] != "_"} for row in found["rows"]] == [
        {key: it for key, it in row.items() if it is not None} for row in run.results
    ]

    [(found, metrics)] = mlflow_runs(store, "mine")
    assert (found.info.run_name, found.info.status, found.data.tags["team"]) == ("a", "FINISHED", "7")
    assert found.data.params["behaviors.Agent.hyperparameters.batch_size"] == "32"
    assert metrics[REWARD] == curve(run.results)
    assert metrics["done"] == list(zip(STEPS, [0, 0, 0, 1], strict=True))
    assert metrics["cost ___/_/__"] == [(steps, 2.5) for steps in STEPS]

    plain = etude.learn(tiny(), run_id="plain", callbacks=[Odd()])
    assert (clockless(run.path), weights(run.path)) == (clockless(plain.path), weights(plain.path))


@pytest.mark.slow
def test_a_resume_continues_the_tracked_run_and_force_starts_another(store):
    mlflow = {"class": "etude.trackers:MLflow", "kwargs": {"tracking_uri": store}}
    config = tiny(callbacks=["etude.trackers:Wandb", mlflow])
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, callbacks=[EndsAt(512)])
    assert mlflow_runs(store)[0][0].info.status == "KILLED"
    run = etude.learn(config, resume=True, overrides={"checkpoint_settings.checkpoint_minutes": 7})

    [found] = wandb_runs().values()
    assert curve(found["rows"], "_step") == curve(run.results)
    assert found["config"]["checkpoint_settings"]["checkpoint_minutes"] == 7
    [(found, metrics)] = mlflow_runs(store)
    assert (found.info.status, metrics[REWARD]) == ("FINISHED", curve(run.results))
    changed = {key: float(it) for key, it in found.data.tags.items() if key.startswith("etude.changed.")}
    assert changed == {"etude.changed.checkpoint_settings.checkpoint_minutes": 7}
    assert "mlflow.db" not in f"{found.data.params}{wandb_runs()}", "an address may hold a password"

    etude.learn(config, force=True)
    assert len(wandb_runs()) == len(mlflow_runs(store)) == 2


@pytest.mark.slow
def test_after_kill_9_the_same_tracked_run_has_every_row(store):
    kill = {"class": support("tracking.py:EndsAt"), "kwargs": {"steps": 768, "kill": True}}
    config = write(tracked(kill, behavior={"checkpoint_interval": 256}))
    command("learn", config, status=-signal.SIGKILL)
    assert "tracker failed" not in command("learn", "--resume").stderr

    expected = curve(rows("results/ppo"))
    [found], [(_, metrics)] = wandb_runs().values(), mlflow_runs(store)
    assert metrics[REWARD] == expected and [steps for steps, _ in expected] == STEPS
    assert sorted(set(curve(found["rows"], "_step"))) == expected
    assert "Finished at step" in Path("results/ppo/run_logs/learn.log").read_text()


@pytest.mark.slow
def test_a_tracker_that_is_added_at_a_resume_gets_the_earlier_rows(store):
    etude.learn(tiny(behavior={"max_steps": 512}))
    run = etude.learn(tiny(), resume=True, callbacks=[MLflow(store)])
    assert mlflow_runs(store)[0][1][REWARD] == curve(run.results)


@pytest.mark.slow
def test_each_trial_of_a_sweep_is_a_tracked_run(store):
    done = command("etude", "sweep", write(tracked()), "--run-id", "grid", "--seeds", 2, "--jobs", 2)
    assert "tracker failed" not in done.stderr
    expected = {f"grid/{name}": curve(rows(f"results/grid/{name}")) for name in ("seed1", "seed2")}
    assert {it["name"]: curve(it["rows"], "_step") for it in wandb_runs().values()} == expected
    assert {it["group"] for it in wandb_runs().values()} == {"grid"}
    assert {it.info.run_name: metrics[REWARD] for it, metrics in mlflow_runs(store)} == expected


@pytest.mark.parametrize("pause", [600, 0])
def test_a_store_that_fails_for_a_while_gets_the_missed_rows(store, monkeypatch, caplog, pause):
    from mlflow import MlflowClient

    log_batch, sent = MlflowClient.log_batch, []

    def failing_once(client, run_id, metrics=(), **others):
        sent.extend((it.step, len(rows("results/ppo"))) for it in metrics[:1])
        if len(sent) == 2:
            raise ConnectionError("The server is down.\nTraceback...")
        log_batch(client, run_id, metrics, **others)

    monkeypatch.setattr(MlflowClient, "log_batch", failing_once)
    monkeypatch.setattr(tracker, "RETRY_SECONDS", pause)
    run = etude.learn(tiny(), callbacks=[MLflow(store)])
    [warning] = [it for it in caplog.messages if "tracker" in it]
    assert warning.startswith("The MLflow tracker failed: The server is down. Training goes on")
    assert sent[2] == (512, 4 if pause else 3), "it is tried again at the end, or else with the next row"
    assert mlflow_runs(store)[0][1][REWARD] == curve(run.results)


def test_a_tracker_that_never_works_only_warns(caplog):
    run = etude.learn(tiny(), callbacks=[MLflow("nowhere://store"), Wandb(mode="sideways")])
    assert run.status == "finished" and len(run.results) == 4
    for name in ("MLflow", "Wandb"):
        assert sum(f"The {name} tracker failed" in message for message in caplog.messages) == 2


def test_wandb_can_be_disabled(caplog):
    etude.learn(tiny(), callbacks=[Wandb(mode="disabled")])
    assert not wandb_runs() and not [it for it in caplog.messages if "tracker" in it]


@pytest.mark.parametrize(("program", "name"), [("learn", "Wandb"), ("sweep", "MLflow")])
def test_a_missing_package_is_one_line_before_anything_is_written(monkeypatch, name, program):
    Path(f"hidden/{name.lower()}.py").parent.mkdir()
    Path(f"hidden/{name.lower()}.py").write_text("raise ModuleNotFoundError")
    monkeypatch.setenv("PYTHONPATH", "hidden", prepend=os.pathsep)
    config = write(tiny(callbacks=[f"etude.trackers:{name}"], sweep={"seeds": 2}))
    [line] = command("etude", program, config, "--run-id", "a", status=2).stderr.splitlines()
    assert f'pip install ".[{name.lower()}]"' in line and not Path("results").exists()


@pytest.mark.parametrize(("name", "message"), [("projet", "Did you mean 'project'"), ("id", "Etude sets it")])
def test_an_argument_that_wandb_cannot_be_given_is_refused(name, message):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(tiny(callbacks=[{"class": "etude.trackers:Wandb", "kwargs": {name: "x"}}]))


def test_several_behaviors_have_keys_of_their_own_and_share_the_runs_step(store):
    folder = make_run(Path("results/a"), behaviors={"Runner": {}, "Chaser": {}})
    run, callback = etude.Run(folder.path), MLflow(store)
    callback.on_train_start(run)
    for behavior, steps, reward in [("Runner", 100, 1), ("Chaser", 300, 2), ("Runner", 200, 3)]:
        callback.on_result_logged({"behavior": behavior, "timesteps_total": steps, REWARD: reward})
    [(_, metrics)] = mlflow_runs(store)
    assert (metrics[f"Runner/{REWARD}"], metrics[f"Chaser/{REWARD}"]) == ([(100, 1), (500, 3)], [(400, 2)])
