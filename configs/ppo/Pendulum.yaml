behaviors:
  Pendulum-v1:
    trainer_type: ppo
    max_steps: 99328
    summary_freq: 5000
    time_horizon: 1024
    hyperparameters:
      batch_size: 64
      buffer_size: 1024
      num_epoch: 10
      learning_rate: 1.5e-3
      beta: 0
      lambd: 0.9
      log_std_init: -0.7
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: swish, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.96}
env_settings: {num_envs: 8}
