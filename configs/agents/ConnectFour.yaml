# One policy learns connect four by playing its past selves, from both seats.
behaviors:
  Player:
    max_steps: 716800
    summary_freq: 20480
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 1.5e-3
      beta: 0.15  # with much less, it repeats a few games and meets too few threats
      beta_schedule: constant
      lambd: 0.5
    network_settings: {hidden_units: 256, activation: relu}
    reward_signals:
      extrinsic: {gamma: 0.8}
    self_play: {save_steps: 20000, swap_steps: 500, window: 20, play_against_latest_model_ratio: 0.8}
env_settings:
  env: pettingzoo.classic.connect_four.connect_four:raw_env
  num_envs: 128
evaluation: {interval: 143360, episodes: 200, opponent: opponents.py:connect_four_one_ply}
