# An encoder of one's own: attention over a padded set. Without it, the same run does little better than a guess.
behaviors:
  Nearest:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 3.0e-3
    network_settings:
      encoder: nearest.py:attention
      hidden_units: 64
      num_layers: 1
    max_steps: 50000
    summary_freq: 10000

env_settings:
  env: nearest.py:Nearest
  num_envs: 32

evaluation:
  episodes: 1000
