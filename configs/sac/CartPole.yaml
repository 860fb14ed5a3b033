behaviors:
  CartPole-v1:
    trainer_type: sac
    max_steps: 60000
    summary_freq: 2000
    hyperparameters:
      buffer_size: 60000
      buffer_init_steps: 1000
      learning_rate: 1e-3
      learning_rate_schedule: linear
      steps_per_update: 2
      train_freq: 16
      init_entcoef: 0.5
      tau: 0.01
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
env_settings: {num_envs: 4}
