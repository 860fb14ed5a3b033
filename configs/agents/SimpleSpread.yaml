# Three agents share one policy, and are paid for covering three landmarks without colliding.
behaviors:
  Agent:
    max_steps: 1497600  # three for each step of the game
    summary_freq: 48000
    hyperparameters:
      batch_size: 300
      buffer_size: 2400
      num_epoch: 6
      learning_rate: 2e-3
      beta: 0.01
      lambd: 0.8
      normalize_reward: true
    network_settings: {hidden_units: 64, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.9}
env_settings: {env: mpe2.simple_spread_v4:parallel_env, num_envs: 32}
