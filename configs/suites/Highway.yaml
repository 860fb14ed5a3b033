# pip install highway-env
behaviors:
  Highway:
    trainer_type: dqn
    max_steps: 20000
    summary_freq: 500
    hyperparameters:
      batch_size: 32
      buffer_size: 15000
      buffer_init_steps: 200
      learning_rate: 5e-4
      steps_per_update: 1
      target_update_interval: 50
    network_settings: {hidden_units: 256, activation: relu}
    reward_signals:
      extrinsic: {gamma: 0.8}
env_settings: {env: highway_env:highway-fast-v0}
