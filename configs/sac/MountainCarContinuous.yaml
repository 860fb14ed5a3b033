# RND leads the car to the goal, which uncorrelated noise seldom reaches.
behaviors:
  MountainCarContinuous-v0:
    trainer_type: sac
    max_steps: 49984
    summary_freq: 2000
    hyperparameters:
      buffer_size: 10000
      buffer_init_steps: 1000
      learning_rate: 2e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 2
      tau: 0.1
      init_entcoef: 0.05
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.9999}
      rnd:
        strength: 0.2
        gamma: 0.98
        learning_rate: 1e-4
        network_settings: {hidden_units: 16, num_layers: 1, normalize: true}
env_settings: {num_envs: 2}
