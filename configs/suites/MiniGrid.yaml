# pip install minigrid
behaviors:
  DoorKey:
    max_steps: 81920
    summary_freq: 5120
    hyperparameters: {batch_size: 128, buffer_size: 1024, num_epoch: 6, learning_rate: 1e-3, beta: 0.01}
    network_settings: {vis_encode_type: fully_connected, hidden_units: 64, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
env_settings:
  env: minigrid:MiniGrid-DoorKey-5x5-v0
  wrappers:
    - minigrid.wrappers:ImgObsWrapper # keeps the 7x7x3 image, and drops the mission's text
    # The bytes are codes from 0 to 10, though declared up to 255. As floats they are not scaled down.
    - {class: gymnasium.wrappers:DtypeObservation, kwargs: {dtype: float32}}
  num_envs: 16
evaluation: {interval: 81920, episodes: 100}
