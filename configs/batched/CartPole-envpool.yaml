# EnvPool's CartPole, in C++. It needs the envpool extra.
extends: CartPole-vector.yaml
env_settings: {backend: envpool}
