# Each episode has a pendulum of another mass and length, which the policy cannot see.
behaviors:
  Pendulum-v1:
    trainer_type: ppo
    max_steps: 198656
    summary_freq: 10000
    time_horizon: 1024
    hyperparameters:
      batch_size: 64
      buffer_size: 2048
      num_epoch: 10
      learning_rate: 1e-3
      beta: 0
      epsilon_schedule: constant
      log_std_init: -0.5
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.95}
env_settings: {num_envs: 8}
environment_parameters:
  m:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.5, max_value: 2.0}
  l:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.5, max_value: 1.5}
