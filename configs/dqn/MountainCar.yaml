behaviors:
  MountainCar-v0:
    trainer_type: dqn
    max_steps: 120000
    summary_freq: 4000
    hyperparameters:
      buffer_size: 10000
      buffer_init_steps: 1000
      learning_rate: 5e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 2
      target_update_interval: 600
      exploration_fraction: 0.02
      exploration_final_eps: 0.01
      n_step: 3
    network_settings: {hidden_units: 64, activation: relu}
env_settings: {num_envs: 4}
