# Needs the box2d extra.
behaviors:
  LunarLander-v3:
    trainer_type: dqn
    max_steps: 100000
    summary_freq: 4000
    hyperparameters:
      buffer_size: 100000
      buffer_init_steps: 1000
      learning_rate: 3e-3
      learning_rate_schedule: linear
      train_freq: 32
      steps_per_update: 2
      target_update_interval: 250
      exploration_fraction: 0.2
      exploration_final_eps: 0.1
      n_step: 5
      dueling: true
      loss: squared
    network_settings: {hidden_units: 64, activation: relu, layer_norm: true, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.995, strength: 0.1}
env_settings: {num_envs: 4}
