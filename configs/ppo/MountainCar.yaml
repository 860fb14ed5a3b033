behaviors:
  MountainCar-v0:
    trainer_type: ppo
    max_steps: 999936
    summary_freq: 20000
    time_horizon: 16
    hyperparameters:
      batch_size: 64
      buffer_size: 256
      num_epoch: 4
      learning_rate: 7e-4
      beta: 0.005
      lambd: 0.98
      epsilon_schedule: constant
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
env_settings: {num_envs: 16}
