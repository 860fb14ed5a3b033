# Needs the box2d extra. An occasional seed learns to hover, and never finds out that landing pays.
behaviors:
  LunarLanderContinuous-v3:
    trainer_type: sac
    max_steps: 300000
    summary_freq: 10000
    hyperparameters:
      buffer_size: 300000
      buffer_init_steps: 10000
      learning_rate: 1e-3
      learning_rate_schedule: linear
      steps_per_update: 2
      train_freq: 32
      tau: 0.02
    network_settings: {hidden_units: 128, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.99}
env_settings: {num_envs: 4}
