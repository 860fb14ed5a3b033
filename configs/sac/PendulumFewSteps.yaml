# For costly steps: four updates for each, with DroQ's dropout and layer norm in the critics.
behaviors:
  Pendulum-v1:
    trainer_type: sac
    max_steps: 6000
    summary_freq: 500
    hyperparameters:
      batch_size: 256
      buffer_init_steps: 1000
      learning_rate: 2e-3
      learning_rate_schedule: linear
      train_freq: 4
      steps_per_update: 0.25
      critic_dropout: 0.01
      tau: 0.01
    network_settings:
      hidden_units: 64
      critic: {layer_norm: true}
