behaviors:
  Acrobot-v1:
    trainer_type: dqn
    max_steps: 100000
    summary_freq: 4000
    hyperparameters:
      learning_rate: 2e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 2
      target_update_interval: 250
      exploration_fraction: 0.12
      exploration_final_eps: 0.02
      n_step: 3
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
env_settings: {num_envs: 4}
