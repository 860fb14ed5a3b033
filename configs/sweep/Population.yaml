# etude sweep configs/sweep/Population.yaml --run-id population
behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 24576
    summary_freq: 2048
    hyperparameters: {batch_size: 256, buffer_size: 512, num_epoch: 10, learning_rate_schedule: constant}
    network_settings: {hidden_units: 64, activation: tanh}
env_settings: {num_envs: 8}
sweep:
  metric: episode_reward_last100
  population: {size: 8, interval: 6144}
  parameters:
    hyperparameters.learning_rate: {log_uniform: [1e-8, 1e-2]}    # most of which is too low to learn
