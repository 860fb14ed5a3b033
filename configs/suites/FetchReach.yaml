# pip install gymnasium-robotics mujoco==3.3.7
behaviors:
  FetchReach:
    trainer_type: sac
    max_steps: 5000
    summary_freq: 500
    hyperparameters:
      buffer_init_steps: 500
      learning_rate: 3e-3
      learning_rate_schedule: linear
      train_freq: 10
      tau: 0.02
      init_entcoef: 0.02
      hindsight: {strategy: future, goals: 4}
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.95}
env_settings: {env: gymnasium_robotics:FetchReach-v4}
evaluation: {interval: 5000, episodes: 40, metric: info/is_success}
