# Successes are rare at first, so eight-step returns carry each one far back along its path, and the discount keeps
# values bounded meanwhile. An occasional seed finds the goal too late to learn it.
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
      target_update_interval: 600
      exploration_fraction: 0.05
      exploration_final_eps: 0.01
      n_step: 8
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings: {num_envs: 4}
