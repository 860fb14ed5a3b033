# One state in 65,536 pays. Without `hindsight`, DQN does not learn it.
behaviors:
  Bits:
    trainer_type: dqn
    max_steps: 16000
    summary_freq: 2000
    hyperparameters:
      buffer_init_steps: 500
      learning_rate: 3e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 4
      target_update_interval: 500
      dueling: true
      hindsight: {strategy: future, goals: 4}
    network_settings: {hidden_units: 256, num_layers: 1, activation: relu}
    reward_signals:
      extrinsic: {gamma: 0.9}
env_settings: {env: ../environments/goals.py:Bits, num_envs: 8}
evaluation: {interval: 16000, episodes: 200, metric: info/is_success}
