"""A plugin's mistake shows its own line, which is marked `# here`, before the run has a folder."""

import textwrap
from pathlib import Path

import pytest

import etude
from tests.support.invoking import put
from tests.support.plugins import TD3, encoded, trained_by
from tests.support.running import command

HEADER = "import jax.numpy as jnp\nimport numpy as np\nfrom etude.plugins import *\n"

ENCODERS = {
    "array of .batch, features.": "def E(layers, x):  # here\n    return x[..., None]",
    "returned a NoneType": "class E:\n    def __call__(self, layers, x):  # here\n        x + 1",
    "could not be broadcast": "def E(layers, x):\n    return x + layers.dense('a', x, 5)  # here",
    "'a' is used twice. Give": "def E(layers, x):\n    [layers.dense('a', x, 4) for _ in 'ab']  # here",
    "'a' is used twice, for": "def E(layers, x):\n    layers.dense('a', layers.dense('a', x, 4), 5)  # here",
    "cannot branch": "def E(layers, x):\n    return x if x.sum() > 0 else -x  # here",
    "NumPy's functions cannot": "def E(layers, x):\n    return np.tanh(x)  # here",
    "is JAX code(.|\n)*uses_jax = True": "def E(layers, x):\n    return jnp.tanh(x)  # here",
    "cannot be changed in place": "def E(layers, x):\n    x /= 10  # here",
    "other features in JAX": "def E(layers, x):  # here\n    y = z = x + 1\n    z += 1\n    return y",
    "embed takes whole numbers": "def E(layers, x):\n    return layers.embed('a', x[:, 0], 9, 4)  # here",
    "export cumsum.*\n.*plugins.md.*uses_jax": "def E(layers, x):\n    return layers.xp.cumsum(x, 1)  # here",
    "others are in its batch": "def E(layers, x):  # here\n    return x - x.mean(0)",
    "conv1d needs": "def E(layers, x):\n    return layers.conv1d('a', x, 4, 3)  # here",
    "not 'gelu'": "def E(layers, x):\n    return layers.activate('gelu', x)  # here",
    "with __call__": "class E:  # here\n    def forward(self, layers, x):\n        return x",
    "missing 1 required": "class E:  # here\n    def __init__(self, width):\n        pass",
    "a number for each step": """
        class E:
            def __call__(self, layers, x):
                return x
            def loss(self, layers, features, *others):  # here
                return features.mean(), {}
    """,
}

PPO = "class A(PPO):{}\nT = TrainerType(PPOHyperparameters, A, 'rollouts')"
DQN = "class A(DQN):{}\nT = TrainerType(DQNHyperparameters, A, 'replay')"
TRAINERS = {
    "policy_loss must return an array": (
        PPO,
        "def policy_loss(self, x, y, hyper):  # here\n    return x.mean()",
    ),
    "value_loss must return an array": (
        DQN,
        "def value_loss(self, x, y, hyper):  # here\n    return x - y[:, 0]",
    ),
    "cannot branch": (PPO, "def policy_loss(self, x, y, hyper):\n    return x if hyper.beta else y  # here"),
    "actor_loss replaces nothing": (PPO, "def actor_loss(self, x, y, hyper):  # here\n    return x"),
    "critic_loss replaces nothing": (
        PPO,
        "policy_loss = PPO.policy_loss\ndef critic_loss(self):  # here\n    pass",
    ),
    "It has batch_size": (PPO, "def policy_loss(self, x, y, hyper):\n    return x * hyper.clip  # here"),
    "the model that it was given": (
        PPO,
        "def update(self, m, *given):  # here\n    return m, super().update(m, *given)[1]",
    ),
    "'mine' is missing": (
        PPO,
        "metric_names = ('mine',)\ndef update(self, *given):  # here\n    return super().update(*given)",
    ),
    "'q' has shape": (
        DQN,
        """
        def __init__(self, *given):
            super().__init__(*given)
            self.metric_names = ('q',)
        def update(self, model, batch, hyper):  # here
            return super().update(model, batch, hyper)[0], {'q': batch.returns}
        """,
    ),
    "'entropy' twice": ("class A(PPO):  # here" + PPO[13:], "metric_names = ('entropy', 'entropy')"),
    "in 'b' and in an earlier one": (
        DQN,
        "def networks(self):  # here\n    return dict.fromkeys('ab', super().networks()['actor'])",
    ),
    "has no weights": (
        DQN,
        "def update(self, m, batch, _):\n    m.online('actor').dense('new', batch.returns, 1)  # here",
    ),
    "scalar-output": (
        DQN,
        "def update(self, m, batch, _):\n    m.minimize('actor', lambda _: (batch.noise, {}), 1)  # here",
    ),
    "targets of .T, B": (
        PPO,
        """
        def prepare(self, *given):  # here
            prepared = super().prepare(*given)
            return prepared._replace(targets=merged(prepared.targets))
        """,
    ),
}


def assert_blames(config, code, message):
    text = Path(put("mine.py", HEADER + code)).read_text()
    (line,) = (number for number, it in enumerate(text.splitlines(), 1) if it.endswith("# here"))
    with pytest.raises(etude.SettingsError, match=message) as raised:
        etude.learn(config)
    assert f'mine.py", line {line},' in str(raised.value) and not Path("results").exists()
    assert str(raised.value).count('File "') == str(raised.value).count('mine.py"')


@pytest.mark.parametrize("message", ENCODERS)
def test_of_an_encoder(message):
    assert_blames(encoded("mine.py:E"), textwrap.dedent(ENCODERS[message]), message)


def test_bytes_that_wrap_round_only_in_training():
    code = "def E(layers, x):  # here\n    return layers.flatten((x['nested'][1] - 128) / 128)"
    assert_blames(encoded("mine.py:E", env="Everything"), code, "ONNX file would give other features")


def test_a_changed_dqn_keeps_its_refusals():
    put("mine.py", HEADER + DQN.format(" pass"))
    with pytest.raises(etude.SettingsError, match="needs one Discrete action"):
        etude.learn(trained_by("mine.py:T", "dqn", "Pendulum-v1"))


def test_an_encoder_that_was_edited_after_training():
    code = "def E(layers, x):\n    return layers.dense('a', x, {})"
    etude.learn(encoded(f"{put('mine.py', code.format(4))}:E", behavior={"max_steps": 128}))
    put("mine.py", code.format(10))
    for name in ("eval", "export"):
        assert "do not fit the encoder mine.py:E" in command("etude", name, "ppo", status=2).stderr


def test_a_wrong_key_lists_the_right_ones():
    code = "def E(layers, x):\n    return x['scans']  # here"
    assert_blames(encoded("mine.py:E", env="Scan"), code, "parts are 'scan'")


def test_an_embedding_that_is_too_small():
    code = "def E(layers, x):\n    return layers.embed('a', x, 15, 4)  # here"
    assert_blames(encoded("mine.py:E", "dqn", "FrozenLake-v1"), code, "more than 15")


@pytest.mark.parametrize("message", TRAINERS)
def test_of_a_trainer(message):
    frame, body = TRAINERS[message]
    code = frame.format("\n" + textwrap.indent(textwrap.dedent(body), "    "))
    assert_blames(trained_by("mine.py:T", "dqn" if frame is DQN else "ppo"), code, message)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("T = PPO", "must name a TrainerType"),
        ("T = TrainerType(SACHyperparameters, SAC, 'rollouts')", "must extend OnPolicyHyperparameters"),
        ("T = TrainerType(PPOHyperparameters, OnPolicyAlgorithm, 'rollouts')", "abstract"),
        ("T = TrainerType(PPOHyperparameters, PPO, 'rollouts', {'one discrete'})", "needs is a set of"),
        ("T = TrainerType(PPOHyperparameters, PPO, 'rollouts', has_critic=False)", "needs a critic"),
    ],
)
def test_of_a_trainer_type(code, message):
    put("mine.py", HEADER + code)
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(trained_by("mine.py:T", behavior={"network_settings": {"critic": {"num_layers": 1}}}))


def test_a_trainer_refuses_what_it_cannot_do():
    with pytest.raises(etude.SettingsError, match="TD3 needs continuous actions"):
        etude.learn(trained_by(TD3, "sac"))


def test_an_encoder_that_fails_later_loses_no_run():
    code = "def E(layers, x):\n    assert x.shape[0] != 11\n    return x"
    put("mine.py", HEADER + code)
    with pytest.raises(etude.TrainingError, match=r'mine\.py", line 5'):
        etude.learn(encoded("mine.py:E", env_settings={"num_envs": 11}))
    assert etude.load_policy("ppo", trust_code=True)
