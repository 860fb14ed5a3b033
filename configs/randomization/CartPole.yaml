# Each episode has a pole of another length and a motor of another strength, which the policy cannot see.
behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 204800
    summary_freq: 5000
    time_horizon: 32
    hyperparameters: {batch_size: 256, buffer_size: 512, num_epoch: 10, learning_rate: 1e-3, lambd: 0.8, beta: 0}
    network_settings: {hidden_units: 64, activation: tanh}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings: {num_envs: 16}
environment_parameters:
  length:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.05, max_value: 4}
  force_mag:
    sampler_type: uniform
    sampler_parameters: {min_value: 1, max_value: 30}
