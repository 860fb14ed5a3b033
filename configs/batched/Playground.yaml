# It needs `pip install playground`.
behaviors:
  CartpoleBalance:
    trainer_type: ppo
    max_steps: 1000000
    summary_freq: 64000
    time_horizon: 256
    hyperparameters:
      batch_size: 512
      buffer_size: 8192
      num_epoch: 5
      learning_rate: 1e-3
      beta: 0
      log_std_init: -1
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
env_settings:
  env: playground.py:Playground
  env_kwargs: {task: CartpoleBalance}
  num_envs: 32
