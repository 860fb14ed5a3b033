import numpy as np
import onnxruntime
import pytest
from pydantic import TypeAdapter

import etude
from etude.environments.privileged import parameter_spans
from etude.settings.parameters import Parameters
from tests.support.running import clockless, command, rows, support, tiny, weights, write

SECRET = support("secrets.py:Secret")
WAGES = {"wage": {"sampler_type": "uniform", "sampler_parameters": {"min_value": 400, "max_value": 600}}}
BOTH = {"critic_only": ["luck"], "critic_parameters": True, "normalize": True}


def secret(trainer="ppo", network=BOTH, env=SECRET, lucky=True, **top):
    hyperparameters = {"learning_rate": 0.01, "learning_rate_schedule": "constant"}
    behavior = {"network_settings": network, "hyperparameters": hyperparameters}
    top.setdefault("environment_parameters", WAGES | {"name": "text is left out"})
    return tiny(trainer, env, behavior, {"env_kwargs": {} if lucky else {"lucky": False}}, **top)


def value_loss(config, run_id):
    etude.learn(config, run_id=run_id)
    return rows(f"results/{run_id}")[-1]["learner/value_loss"]


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "sac"])
def test_the_critic_predicts_a_reward_from_a_key_that_the_policy_lacks(trainer):
    assert value_loss(secret(trainer), "a") < 0.05
    control = secret(trainer, {"normalize": True}, support("secrets.py:blind"))
    assert value_loss(control, "b") > 0.85  # the reward's variance is 1
    if trainer == "ppo":
        explained = [rows(f"results/{it}")[-1]["learner/explained_variance"] for it in "ab"]
        assert explained[0] > 0.95 and explained[1] < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "sac"])
def test_the_critic_predicts_a_reward_from_the_episodes_parameter(trainer):
    assert value_loss(secret(trainer, lucky=False), "a") < 0.03
    control = secret(trainer, BOTH | {"critic_parameters": False}, lucky=False)
    assert value_loss(control, "b") > 0.25  # the reward's variance is 1/3


def test_acting_and_the_exported_file_need_neither():
    etude.learn(secret(evaluation={"episodes": 2}), run_id="a")
    policy, weather = etude.load_policy("a"), np.random.default_rng(0).uniform(0, 9, (40, 2)).astype("f")
    actions = [policy.act({"weather": it}) for it in weather]
    assert len(set(actions)) > 1
    assert actions == [policy.act({"weather": it, "luck": np.nan}) for it in weather]
    session = onnxruntime.InferenceSession("results/a/Agent.onnx")
    assert [(it.name, it.shape) for it in session.get_inputs()] == [("obs_0", ["batch", 2])]
    assert session.run(["deterministic_discrete_actions"], {"obs_0": weather})[0].ravel().tolist() == actions


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "sac"])
def test_workers_and_a_resume_change_nothing(trainer):
    config = secret(trainer, lucky=False)
    if trainer == "ppo":
        config["behaviors"]["Agent"]["hyperparameters"] |= {"beta_schedule": "constant"}
    etude.learn(config, run_id="whole")
    etude.learn(config, run_id="cut", overrides={"stop.timesteps_total": 512, "env_settings.num_workers": 2})
    etude.learn(config, run_id="cut", resume=True)
    assert weights("results/cut") == weights("results/whole")
    assert clockless("results/cut")[-1] == clockless("results/whole")[-1]


def test_a_fine_tune_may_add_the_parameters(caplog):
    etude.learn(secret(network=BOTH | {"critic_parameters": False}), run_id="a")
    etude.learn(secret(), run_id="b", overrides={"checkpoint_settings.initialize_from": "a"})
    assert "These start anew, as the saved ones do not fit: critic/layer0/weight." in caplog.text


def test_a_resume_cannot_change_what_the_critic_sees():
    etude.learn(secret(stop={"timesteps_total": 256}), run_id="a")
    before = weights("results/a")
    for config, message in [
        (
            secret(network=BOTH | {"critic_only": ["weather"]}),
            r"critic_only was \['luck'\] and is now \['wea",
        ),
        (secret(network=BOTH | {"critic_parameters": False}), "critic_parameters was True and is now False"),
        (secret(environment_parameters=WAGES | {"tax": 1}), r"was \['wage'\] and is now \['tax', 'wage'\]"),
        (secret(environment_parameters={"tax": 1}), r"was \['wage'\] and is now \['tax'\]"),
    ]:
        with pytest.raises(etude.SettingsError, match=f"cannot change when a run is resumed.*{message}"):
            etude.learn(config, run_id="a", resume=True)
    assert weights("results/a") == before
    etude.learn(secret(environment_parameters={"wage": 700}), run_id="a", resume=True)
    assert rows("results/a")[-1]["parameters/wage/max"] == 700


def test_a_fine_tune_must_hide_the_same_keys():
    etude.learn(secret(stop={"timesteps_total": 256}), run_id="a")
    for hidden in ([], ["weather"]):
        config = secret(network=BOTH | {"critic_only": hidden})
        with pytest.raises(etude.SettingsError, match=r"trained with network_settings.critic_only: \[luck\]"):
            etude.learn(config, run_id="b", overrides={"checkpoint_settings.initialize_from": "a"})


def test_the_critic_sees_only_parameters_that_are_one_number():
    written = WAGES | {"each": WAGES["wage"] | {"elementwise": True}, "name": "a", "pair": [1, 2]}
    assert parameter_spans(TypeAdapter(Parameters).validate_python(written)) == {"wage": (400, 600)}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (secret("dqn"), "critic_only needs a critic, and dqn has none"),
        (secret(network={"critic_only": "lucky"}), "Did you mean 'luck'"),
        (secret(network={"critic_only": ["luck", "weather"]}), "leaves the policy nothing to see"),
        (secret(env="CartPole-v1", environment_parameters={}), "the observation is not a Dict"),
        (secret(environment_parameters={"name": "a"}), "no entry of environment_parameters is one number"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(config, message, tmp_path):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(config, run_id="a")
    assert not (tmp_path / "results" / "a").exists()


def test_a_shared_critic_is_refused_with_the_line():
    config = secret()
    config["behaviors"]["Agent"]["hyperparameters"]["shared_critic"] = True
    done = command("etude", "check", write(config), status=2)
    assert "c.yaml:6: behaviors.Agent.network_settings: critic_only needs a critic apart" in done.stderr
