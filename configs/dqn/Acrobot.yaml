behaviors:
  Acrobot-v1:
    trainer_type: dqn
    max_steps: 100000
    summary_freq: 4000
    hyperparameters:
      buffer_size: 20000
      learning_rate: 2e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 1
      target_update_interval: 200
      exploration_fraction: 0.05
      exploration_final_eps: 0.02
      n_step: 1
    network_settings: {hidden_units: 64, activation: relu}
env_settings: {num_envs: 4}
