# Taxi gives info["action_mask"], which is used without any setting.
behaviors:
  Taxi-v4:
    max_steps: 204800
    summary_freq: 20480
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 4
      learning_rate: 5e-3
      beta: 0.05
      lambd: 0.8
      normalize_reward: true
    network_settings: {hidden_units: 32, num_layers: 1, activation: tanh}
    reward_signals:
      extrinsic: {gamma: 0.95}
env_settings: {num_envs: 32}
evaluation: {interval: 204800, episodes: 1000}
