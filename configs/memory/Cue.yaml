# Name the lamp that was lit ten steps ago. Without `memory`, the best is a guess: 0.25.
behaviors:
  Cue:
    max_steps: 61440
    summary_freq: 5120
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 4, learning_rate: 3e-3}
    network_settings:
      hidden_units: 32
      num_layers: 1
      memory: {sequence_length: 32, memory_size: 64}
env_settings: {env: ../environments/cue.py:Cue, num_envs: 16}
evaluation: {interval: 61440, episodes: 200}
