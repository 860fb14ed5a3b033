behaviors:
  Pendulum-v1:
    trainer_type: sac
    max_steps: 20000
    summary_freq: 1000
    hyperparameters:
      batch_size: 256
      buffer_init_steps: 500
      learning_rate: 2e-3
      learning_rate_schedule: linear
      tau: 0.01
    network_settings: {hidden_units: 64}
