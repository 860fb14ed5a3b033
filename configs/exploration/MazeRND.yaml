# The only reward is 26 steps away. Without `rnd`, PPO never finds it.
behaviors:
  Maze:
    max_steps: 163840
    summary_freq: 10240
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 4, learning_rate: 3e-3, beta: 0.1}
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
      rnd:
        strength: 0.05
        gamma: 0.9
        learning_rate: 1e-3
        network_settings: {hidden_units: 32, num_layers: 1}
env_settings: {env: ../environments/maze.py:Maze, num_envs: 16}
evaluation: {interval: 163840, episodes: 1}
