default_settings: null
behaviors:
  Agent:
    trainer_type: sac
    hyperparameters:
      batch_size: 32
      buffer_size: 400
      learning_rate: 0.0003
      learning_rate_schedule: constant
      buffer_init_steps: 0
      steps_per_update: 4.0
      train_freq: 32
      save_replay_buffer: true
      tau: 0.005
      init_entcoef: 1.0
    network_settings:
      normalize: true
      hidden_units: 16
      num_layers: 2
      activation: swish
      weight_init: orthogonal
      vis_encode_type: simple
      memory: null
      deterministic: false
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
        network_settings:
          normalize: false
          hidden_units: 128
          num_layers: 2
          activation: swish
          weight_init: orthogonal
          vis_encode_type: simple
          memory: null
          deterministic: false
        clip: null
      curiosity: null
      rnd: null
    max_steps: 1024
    time_horizon: 64
    summary_freq: 256
    keep_checkpoints: 1
    even_checkpoints: false
    checkpoint_interval: 200
env_settings:
  env: Pendulum-v1
  env_kwargs: {}
  max_episode_steps: 23
  wrappers: []
  num_envs: 4
  num_workers: 0
  ray: null
  seed: 1
  timeout_wait: 60.0
  max_lifetime_restarts: 10
environment_parameters:
  m:
    sampler_type: uniform
    sampler_parameters:
      min_value: 0.1
      max_value: 0.5
      seed: -1
  l:
    curriculum:
    - name: first
      value: 1.0
      completion_criteria:
        behavior: Agent
        measure: reward
        threshold: -1000000.0
        min_lesson_length: 16
        signal_smoothing: true
        require_reset: false
    - name: second
      value:
        sampler_type: uniform
        sampler_parameters:
          min_value: 0.6
          max_value: 0.9
          seed: -1
      completion_criteria:
        behavior: Agent
        measure: progress
        threshold: 0.74
        min_lesson_length: 0
        signal_smoothing: true
        require_reset: true
    - name: third
      value: 0.5
      completion_criteria: null
checkpoint_settings:
  checkpoint_minutes: 10.0
evaluation:
  interval: 256
  episodes: 2
  metric: episode_reward_mean
  parameters: {}
  wrappers: null
  env_kwargs: {}
stop: {}
callbacks: []
import_paths: []
device: auto
threads: 1
debug: false
