# pip install ale-py opencv-python-headless
# The usual settings for PPO on Atari. A whole run wants a GPU and several workers.
behaviors:
  Pong:
    max_steps: 1e7
    summary_freq: 10240
    time_horizon: 128
    hyperparameters:
      batch_size: 256
      buffer_size: 1024
      num_epoch: 4
      learning_rate: 2.5e-4
      beta: 0.01
      epsilon: 0.1
      shared_critic: true
    network_settings: {vis_encode_type: nature_cnn, hidden_units: 512, num_layers: 1, activation: relu}
    reward_signals:
      extrinsic: {clip: 1}
env_settings:
  env: ale_py:ALE/Pong-v5
  env_kwargs: {frameskip: 1} # AtariPreprocessing does the skipping
  wrappers:
    - gymnasium.wrappers:AtariPreprocessing
    - {class: gymnasium.wrappers:FrameStackObservation, kwargs: {stack_size: 4}}
  num_envs: 8
