behaviors:
  Acrobot-v1:
    trainer_type: ppo
    max_steps: 999424
    summary_freq: 20000
    time_horizon: 256
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
      num_epoch: 6
      learning_rate: 1.5e-3
      beta: 0
      lambd: 0.94
      epsilon_schedule: constant
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
env_settings: {num_envs: 16}
