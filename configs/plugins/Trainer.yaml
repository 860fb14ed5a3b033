# A trainer of one's own: TD3, which is written in td3.py.
behaviors:
  Pendulum-v1:
    trainer_type: td3.py:TD3
    hyperparameters:
      batch_size: 128
      buffer_init_steps: 1000
      learning_rate: 1.0e-3
      train_freq: 16
      tau: 0.01
    network_settings:
      hidden_units: 64
      activation: relu
    reward_signals:
      extrinsic: {gamma: 0.98}
    max_steps: 20000
    summary_freq: 4000

evaluation:
  episodes: 100
