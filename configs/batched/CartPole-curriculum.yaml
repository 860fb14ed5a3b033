# The demo's lessons and randomized physics, inside compiled sampling. It needs the gymnax extra.
extends: ../curriculum/CartPole.yaml
env_settings: {backend: gymnax}
