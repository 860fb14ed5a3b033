behaviors:
  CartPole-v1:
    trainer_type: sac
    max_steps: 60000
    summary_freq: 2000
    hyperparameters:
      buffer_size: 60000
      buffer_init_steps: 5000
      learning_rate: 2e-3
      learning_rate_schedule: linear
      steps_per_update: 2
      train_freq: 64
      init_entcoef: 0.5
      tau: 0.05
      n_step: 8
    network_settings: {hidden_units: 64, activation: relu, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.995}
env_settings: {num_envs: 4}
