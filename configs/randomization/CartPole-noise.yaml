# Each episode has a motor that answers up to three steps late, and sensors with another amount of noise.
# The policy is told neither. It sees the last four readings, so that it can average them.
behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 153600
    summary_freq: 5000
    time_horizon: 32
    hyperparameters: {batch_size: 256, buffer_size: 512, num_epoch: 10, learning_rate: 1e-3, lambd: 0.9, beta: 0}
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings:
  num_envs: 16
  wrappers:
    - etude.wrappers:ActionDelay
    - etude.wrappers:ObservationNoise
    - {class: gymnasium.wrappers:FrameStackObservation, kwargs: {stack_size: 4}}
environment_parameters:
  action_delay: {sampler_type: choice, sampler_parameters: {values: [0, 1, 2, 3]}}
  observation_noise: {sampler_type: uniform, sampler_parameters: {min_value: 0, max_value: 0.15}}
