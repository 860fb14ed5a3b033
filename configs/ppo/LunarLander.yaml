# Needs the box2d extra.
behaviors:
  LunarLander-v3:
    trainer_type: ppo
    max_steps: 999424
    summary_freq: 20000
    time_horizon: 1024
    hyperparameters:
      batch_size: 128
      buffer_size: 8192
      num_epoch: 8
      learning_rate: 1e-3
      beta: 0.01
      lambd: 0.98
      epsilon_schedule: constant
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.999}
env_settings: {num_envs: 16}
