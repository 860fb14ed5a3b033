behaviors:
  Visual3DBall:
    hyperparameters: {batch_size: 256, buffer_size: 1024, learning_rate: 2e-3}
    network_settings: {hidden_units: 32}
    reward_signals: {extrinsic: {gamma: 0.9}}
    max_steps: 15000
    summary_freq: 3000
evaluation: {episodes: 50}
