# It needs `pip install playground`.
behaviors:
  CartpoleBalance:
    trainer_type: ppo
    max_steps: 500000
    summary_freq: 32000
    hyperparameters: {batch_size: 256, buffer_size: 2048, num_epoch: 5, learning_rate: 1e-3, beta: 0, normalize_reward: true}
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
env_settings:
  env: playground.py:Playground
  env_kwargs: {task: CartpoleBalance}
  num_envs: 32
