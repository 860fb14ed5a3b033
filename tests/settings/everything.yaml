# Every kind of setting, in every spelling.
default_settings:
  max_steps: 2e5
  network_settings: {hidden_units: [64, 32], normalize: true}
behaviors:
  CartPole-v1:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 1e-3
    network_settings:
      memory: {sequence_length: 16, memory_size: 32}
    reward_signals:
      extrinsic: {gamma: 0.98, clip: 1}
      curiosity: {strength: 0.02, encoding_size: 64}
    threaded: false
  Pendulum-v1:
    trainer_type: sac
    hyperparameters: {tau: 0.01, steps_per_update: 0.5}
  Acrobot-v1:
    trainer_type: dqn
    hyperparameters: {n_step: 3}
env_settings:
  env_path: CartPole-v1
  env_kwargs: {sutton_barto_reward: false, scale: 3e-4, sizes: [1, 2]}
  wrappers:
    - gymnasium.wrappers:TimeAwareObservation
    - {class: "gymnasium.wrappers:FrameStackObservation", kwargs: {stack_size: 4}}
  num_envs: 8
  seed: 1
environment_parameters:
  gravity: 9.8
  integrator: euler
  force: {value: 1.5, target: force_mag, mode: scale}
  masspole:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.05, max_value: 0.5}
    resampling_interval: 5000
  masscart:
    sampler_type: adaptive
    sampler_parameters: {start: 1, min_value: 0.5, max_value: 2, step: 0.1, widen_above: 400, narrow_below: 200}
  length:
    target: [length, options.length]
    curriculum:
      - name: long pole
        value: 1.0
        completion_criteria: {measure: reward, threshold: 300, min_lesson_length: 20}
      - name: any pole
        value: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[0.25, 0.5], [0.75, 1.0]]}}
evaluation:
  interval: 20000
  parameters:
    length: {sampler_type: gaussian, sampler_parameters: {mean: 0.5, st_dev: 0.1}}
stop:
  evaluation/episode_reward_mean: 495
  learner/entropy: <= 0.1
callbacks: ["hooks.py:MyCallback"]
sweep:
  seeds: 3
  trials: 30
  early_stopping: asha
  parameters:
    hyperparameters.learning_rate: {log_uniform: [1e-5, 1e-2]}
    network_settings.hidden_units: [64, 128]
engine_settings: {time_scale: 20}
