behaviors:
  Sorter:
    hyperparameters: {batch_size: 256, buffer_size: 1024, learning_rate: 5e-3}
    network_settings: {hidden_units: 32, num_layers: 1}
    max_steps: 20000
    summary_freq: 4096
environment_parameters: {num_tiles: 3}
evaluation: {episodes: 200}
