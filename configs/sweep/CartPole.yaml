# etude sweep configs/sweep/CartPole.yaml --run-id tuning
behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 36864
    summary_freq: 2048
    hyperparameters: {batch_size: 256, buffer_size: 512, num_epoch: 10}
    network_settings: {activation: tanh}
env_settings: {num_envs: 8}
sweep:
  seeds: 3
  metric: episode_reward_last100
  trials: 20
  early_stopping: asha
  parameters:
    hyperparameters.learning_rate: {log_uniform: [1e-5, 1e-2]}
    network_settings.hidden_units: [64, 128]
