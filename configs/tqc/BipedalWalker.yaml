# Needs the box2d extra.
behaviors:
  BipedalWalker-v3:
    trainer_type: tqc
    max_steps: 499968
    summary_freq: 10000
    hyperparameters:
      buffer_size: 500000
      buffer_init_steps: 10000
      learning_rate: 1.5e-3
      learning_rate_schedule: linear
      steps_per_update: 4
      train_freq: 64
      tau: 0.02
      n_step: 3
      init_entcoef: 0.05
      n_quantiles: 13
      top_quantiles_to_drop: 1
    network_settings:
      hidden_units: 96
      activation: relu
      normalize: true
      critic: {layer_norm: true}
    reward_signals:
      extrinsic: {gamma: 0.99}
env_settings: {num_envs: 8}
