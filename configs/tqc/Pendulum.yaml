behaviors:
  Pendulum-v1:
    trainer_type: tqc
    max_steps: 16000
    summary_freq: 1000
    hyperparameters:
      batch_size: 128
      buffer_init_steps: 500
      learning_rate: 2e-3
      learning_rate_schedule: linear
      train_freq: 8
      tau: 0.01
    network_settings: {hidden_units: 64}
