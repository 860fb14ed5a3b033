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
      learning_rate: 4e-4
      beta: 0.006
      lambd: 0.8
      epsilon: 0.15
      epsilon_schedule: constant
      log_std_init: -1.5
      max_grad_norm: 0.8
      normalize_reward: true
    network_settings: {hidden_units: 128, activation: relu, layer_norm: true, weight_init: lecun, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.97}
env_settings: {num_envs: 8}
