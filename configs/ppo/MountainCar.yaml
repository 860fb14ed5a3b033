behaviors:
  MountainCar-v0:
    trainer_type: ppo
    max_steps: 999936
    summary_freq: 20000
    time_horizon: 32
    hyperparameters:
      batch_size: 256
      buffer_size: 512
      num_epoch: 4
      learning_rate: 4e-3
      beta: 0.01
      lambd: 0.9
      epsilon_schedule: constant
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.995}
env_settings: {num_envs: 16}
