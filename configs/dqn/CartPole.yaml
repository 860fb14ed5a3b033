behaviors:
  CartPole-v1:
    trainer_type: dqn
    max_steps: 49920
    summary_freq: 2000
    hyperparameters:
      batch_size: 64
      buffer_init_steps: 1000
      learning_rate: 2e-3
      learning_rate_schedule: linear
      train_freq: 64
      steps_per_update: 2
      target_update_interval: 256
      exploration_fraction: 0.16
      exploration_final_eps: 0.04
      n_step: 8
      dueling: true
      loss: squared
    network_settings: {hidden_units: 64, activation: relu, layer_norm: true, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.995, strength: 0.1}
env_settings: {num_envs: 4}
