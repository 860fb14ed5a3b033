# Needs the mujoco extra.
behaviors:
  Hopper-v5:
    trainer_type: ppo
    max_steps: 999424
    summary_freq: 20000
    time_horizon: 512
    hyperparameters:
      batch_size: 128
      buffer_size: 2048
      num_epoch: 10
      learning_rate: 6e-4
      beta: 0.005
      epsilon_schedule: constant
      log_std_init: 0
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
env_settings: {num_envs: 8}
