default_settings: null
behaviors:
  Agent:
    trainer_type: sac
    hyperparameters:
      batch_size: 32
      buffer_size: 200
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
      hidden_units: 8
      num_layers: 1
      activation: swish
      weight_init: orthogonal
      vis_encode_type: simple
      memory: null
      deterministic: false
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 0.37
        network_settings:
          normalize: false
          hidden_units: 128
          num_layers: 2
          activation: swish
          weight_init: orthogonal
          vis_encode_type: simple
          memory: null
          deterministic: false
        clip: 6.5
      curiosity: null
      rnd: null
    max_steps: 1024
    time_horizon: 64
    summary_freq: 256
    keep_checkpoints: 1
    even_checkpoints: false
    checkpoint_interval: 500000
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
environment_parameters: {}
checkpoint_settings:
  checkpoint_minutes: 10.0
evaluation: null
stop: {}
callbacks: []
import_paths: []
device: auto
threads: 1
debug: false
