behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 99840
    summary_freq: 5000
    time_horizon: 32
    hyperparameters:
      batch_size: 256
      buffer_size: 256
      num_epoch: 20
      learning_rate: 1e-3
      beta: 0
      lambd: 0.8
      epsilon_final: 0
    network_settings: {hidden_units: 64, activation: tanh}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings: {num_envs: 8}
