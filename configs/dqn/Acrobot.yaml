behaviors:
  Acrobot-v1:
    trainer_type: dqn
    max_steps: 100000
    summary_freq: 4000
    hyperparameters:
      buffer_size: 100000
      learning_rate: 4e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 1.6
      target_update_interval: 100
      exploration_fraction: 0.05
      exploration_final_eps: 0.01
      n_step: 2
      dueling: true
      loss: squared
    network_settings: {hidden_units: 64, activation: relu, layer_norm: true, normalize: true}
    reward_signals:
      extrinsic: {strength: 0.1}
env_settings: {num_envs: 4}
