# Gymnasium's batched CartPole, which steps all its copies in one NumPy call.
behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 400000
    summary_freq: 5000
    time_horizon: 64
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 10, learning_rate: 1e-3, lambd: 0.9, beta: 0}
    network_settings: {hidden_units: 64, activation: tanh}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings: {backend: vector, num_envs: 16}
stop: {episode_reward_last100: 475}
