# One policy learns tic-tac-toe by playing its past selves, from both seats.
behaviors:
  Player:
    max_steps: 307200  # of the learner's own moves
    summary_freq: 10240
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      num_epoch: 4
      learning_rate: 2e-3
      beta: 0.15  # keeps the games varied, so that it meets every opening
      beta_schedule: constant
    network_settings: {hidden_units: 128, activation: relu}
    self_play:
      save_steps: 10000  # between snapshots of the policy
      swap_steps: 500  # between draws of an opponent
      window: 20  # the snapshots to draw from
env_settings:
  env: pettingzoo.classic.tictactoe.tictactoe:raw_env
  num_envs: 64
evaluation: {interval: 51200, episodes: 200, opponent: random}
