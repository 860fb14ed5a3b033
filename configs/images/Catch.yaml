# Catch a falling ball, seeing only the 28x28 picture that the game renders.
behaviors:
  Catch:
    max_steps: 16384
    summary_freq: 2048
    hyperparameters: {batch_size: 128, buffer_size: 512, learning_rate: 2e-3}
    network_settings: {vis_encode_type: simple, hidden_units: 64, num_layers: 1}
env_settings:
  env: ../environments/catch.py:Catch
  env_kwargs: {render_mode: rgb_array}
  wrappers: [gymnasium.wrappers:AddRenderObservation]
  num_envs: 16
evaluation: {interval: 16384, episodes: 200}
