behaviors:
  BigWallJump:
    hyperparameters: {batch_size: 240, buffer_size: 960, learning_rate: 3e-3, beta: 0.05}
    network_settings: {hidden_units: 32, num_layers: 1}
    max_steps: 48000
    summary_freq: 6000
environment_parameters:
  big_wall_height:
    curriculum:
      - name: low
        value: {sampler_type: uniform, sampler_parameters: {min_value: -1, max_value: 3}}
        completion_criteria: &learned {threshold: 0.8, min_lesson_length: 100}
      - name: higher
        value: {sampler_type: uniform, sampler_parameters: {min_value: -1, max_value: 8}}
        completion_criteria: *learned
      - name: highest
        value: 8
evaluation: {episodes: 100}
