# Needs the mujoco extra.
behaviors:
  HalfCheetah-v5:
    trainer_type: ppo
    max_steps: 999424
    summary_freq: 20000
    time_horizon: 512
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      num_epoch: 8
      learning_rate: 1e-4
      beta: 4e-4
      lambd: 0.92
      epsilon: 0.15
      log_std_init: -2
      max_grad_norm: 0.8
      normalize_reward: true
    network_settings: {hidden_units: 256, activation: relu, weight_init: lecun, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings: {num_envs: 8}
