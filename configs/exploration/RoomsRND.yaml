# The only reward is behind twelve right choices in a row. Without `rnd`, PPO does not find it.
behaviors:
  Rooms:
    max_steps: 102400
    summary_freq: 5120
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 4, learning_rate: 3e-3, beta: 0.03}
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
      rnd:
        strength: 1
        gamma: 0.8
        learning_rate: 1e-3
        network_settings: {hidden_units: 32, num_layers: 1}
env_settings: {env: ../environments/rooms.py:Rooms, num_envs: 16}
evaluation: {interval: 102400, episodes: 1}
