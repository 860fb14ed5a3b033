behaviors:
  CartPole-v1:
    trainer_type: dqn
    max_steps: 49920
    summary_freq: 2000
    hyperparameters:
      batch_size: 64
      buffer_init_steps: 1000
      learning_rate: 1e-3
      learning_rate_schedule: linear
      train_freq: 256
      steps_per_update: 2
      target_update_interval: 256
      exploration_fraction: 0.16
      exploration_final_eps: 0.04
      n_step: 8
    network_settings: {hidden_units: 128, activation: relu, normalize: true}
