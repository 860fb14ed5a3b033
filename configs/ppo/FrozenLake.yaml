behaviors:
  FrozenLake-v1:
    trainer_type: ppo
    max_steps: 204800
    summary_freq: 10000
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 8
      learning_rate: 2e-3
      beta: 0.01
      lambd: 0.8
    network_settings: {hidden_units: 64, num_layers: 1, activation: tanh}
env_settings: {num_envs: 16}
