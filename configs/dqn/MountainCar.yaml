# Chance alone may never reach the goal, so RND leads there. Six-step returns then carry each success far back.
behaviors:
  MountainCar-v0:
    trainer_type: dqn
    max_steps: 120000
    summary_freq: 4000
    hyperparameters:
      buffer_size: 60000
      buffer_init_steps: 1000
      learning_rate: 4e-3
      learning_rate_schedule: linear
      train_freq: 48
      steps_per_update: 3
      target_update_interval: 400
      exploration_fraction: 0.02
      exploration_final_eps: 0.02
      n_step: 6
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.99}
      rnd:
        strength: 0.3
        gamma: 0.95
        learning_rate: 2e-4
        network_settings: {hidden_units: 16, num_layers: 1, normalize: true}
env_settings: {num_envs: 4}
