# Random actions never reach the goal. With no discount, the values of well-known states keep falling, so the
# greedy policy itself seeks out new ones.
behaviors:
  MountainCar-v0:
    trainer_type: dqn
    max_steps: 120000
    summary_freq: 4000
    hyperparameters:
      buffer_size: 30000
      buffer_init_steps: 1000
      learning_rate: 4e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 2
      target_update_interval: 200
      exploration_fraction: 0.01
      exploration_final_eps: 0
      n_step: 4
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 1}
env_settings: {num_envs: 4}
