# Needs the box2d extra.
behaviors:
  LunarLanderContinuous-v3:
    trainer_type: sac
    max_steps: 400000
    summary_freq: 10000
    hyperparameters:
      buffer_size: 400000
      buffer_init_steps: 10000
      learning_rate: 1.5e-3
      learning_rate_schedule: linear
      steps_per_update: 4
      train_freq: 64
      tau: 0.02
      n_step: 4
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.995}
env_settings: {num_envs: 8}
