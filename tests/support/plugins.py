"""Configs with plugins."""

from tests.support.running import ROOT, support, tiny

TD3 = f"{ROOT}/configs/plugins/td3.py:TD3"


def encoded(encoder, trainer="ppo", env="CartPole-v1", hyper=None, network=None, behavior=None, **others):
    """A name with no file is one of `encoders.py`."""

    def whole(name):
        return support(f"encoders.py:{name}") if isinstance(name, str) and name.isidentifier() else name

    own = {"network_settings": {"encoder": whole(encoder), **(network or {})}, "hyperparameters": hyper or {}}
    return tiny(trainer, whole(env), own | (behavior or {}), **others)


def trained_by(plugin, like="ppo", env="CartPole-v1", behavior=None, **others):
    """It has the tiny hyperparameters of the built-in trainer that it is `like`."""
    return tiny(like, env, {"trainer_type": plugin, **(behavior or {})}, **others)
