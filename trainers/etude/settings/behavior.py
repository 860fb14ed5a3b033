"""The settings of one behavior: its trainer, networks and reward signals."""

import math
from typing import Literal

from etude.settings.base import Section

Schedule = Literal["linear", "constant"]


class PPOHyperparameters(Section):
    batch_size: int = 1024
    buffer_size: int = 10240
    learning_rate: float = 3e-4
    learning_rate_schedule: Schedule = "linear"
    beta: float = 5e-3
    beta_schedule: Schedule = "linear"
    epsilon: float = 0.2
    epsilon_schedule: Schedule = "linear"
    epsilon_final: float = 0.1
    lambd: float = 0.95
    num_epoch: int = 3
    shared_critic: bool = False
    value_coef: float = 0.5
    max_grad_norm: float = 0.5
    normalize_reward: bool = False
    log_std_init: float = math.log(1 / 3)


class OffPolicyHyperparameters(Section):
    batch_size: int = 128
    buffer_size: int = 50000
    learning_rate: float = 3e-4
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: int = 0
    steps_per_update: float = 1.0
    train_freq: int | None = None
    save_replay_buffer: bool = True


class SACHyperparameters(OffPolicyHyperparameters):
    tau: float = 0.005
    init_entcoef: float = 1.0


class DQNHyperparameters(OffPolicyHyperparameters):
    steps_per_update: float = 4.0
    exploration_initial_eps: float = 1.0
    exploration_final_eps: float = 0.05
    exploration_fraction: float = 0.1
    target_update_interval: int = 1000
    double_q: bool = True
    n_step: int = 1
    max_grad_norm: float = 10.0


class MemorySettings(Section):
    sequence_length: int = 64
    memory_size: int = 128


class NetworkSettings(Section):
    normalize: bool = False
    hidden_units: int | tuple[int, ...] = 128
    num_layers: int = 2
    activation: Literal["swish", "tanh", "relu"] = "swish"
    weight_init: Literal["orthogonal", "lecun"] = "orthogonal"
    vis_encode_type: Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"] = "simple"
    memory: MemorySettings | None = None
    deterministic: bool = False

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each hidden layer."""
        if isinstance(self.hidden_units, int):
            return (self.hidden_units,) * self.num_layers
        return self.hidden_units


class RewardSignal(Section):
    gamma: float = 0.99
    strength: float = 1.0
    network_settings: NetworkSettings = NetworkSettings()


class ExtrinsicSignal(RewardSignal):
    clip: float | None = None


class CuriositySignal(RewardSignal):
    learning_rate: float = 3e-4


class RNDSignal(RewardSignal):
    learning_rate: float = 1e-4


class RewardSignals(Section):
    extrinsic: ExtrinsicSignal | None = None
    curiosity: CuriositySignal | None = None
    rnd: RNDSignal | None = None


class BehaviorSettings(Section):
    trainer_type: Literal["ppo", "sac", "dqn", "poca"] = "ppo"
    hyperparameters: PPOHyperparameters | SACHyperparameters | DQNHyperparameters = PPOHyperparameters()
    network_settings: NetworkSettings = NetworkSettings()
    reward_signals: RewardSignals = RewardSignals(extrinsic=ExtrinsicSignal())
    max_steps: int = 500000
    time_horizon: int = 64
    summary_freq: int = 50000
    checkpoint_interval: int = 500000
    keep_checkpoints: int = 5
    even_checkpoints: bool = False
    init_path: str | None = None
