# Only arriving pays, and random flight almost never arrives. Without `hindsight`, SAC does not learn it.
behaviors:
  Drone:
    trainer_type: sac
    max_steps: 8000
    summary_freq: 1000
    hyperparameters:
      buffer_init_steps: 500
      learning_rate: 3e-3
      learning_rate_schedule: linear
      train_freq: 32
      tau: 0.05
      init_entcoef: 0.05
      hindsight: {strategy: future, goals: 4}
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.9}
env_settings: {env: ../environments/goals.py:Drone, num_envs: 4}
evaluation: {interval: 8000, episodes: 200, metric: info/is_success}
