behaviors:
  SoccerTwos:
    trainer_type: poca
    hyperparameters: {batch_size: 256, buffer_size: 1024, learning_rate: 3e-3}
    network_settings: {hidden_units: 32, num_layers: 1}
    self_play: {save_steps: 4096, swap_steps: 1024}
    max_steps: 20000
    summary_freq: 4096
evaluation: {episodes: 100}
