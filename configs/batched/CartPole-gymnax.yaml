# gymnax's CartPole, which is compiled together with the policy. It needs the gymnax extra.
extends: CartPole-vector.yaml
env_settings: {backend: gymnax}
