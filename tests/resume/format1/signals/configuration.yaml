default_settings: null
behaviors:
  Agent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 32
      buffer_size: 128
      learning_rate: 0.0003
      learning_rate_schedule: linear
      beta: 0.005
      beta_schedule: linear
      epsilon: 0.2
      epsilon_schedule: linear
      epsilon_final: 0.1
      lambd: 0.95
      num_epoch: 2
      shared_critic: false
      value_coef: 0.5
      max_grad_norm: 0.5
      normalize_reward: false
      log_std_init: -1.0986122886681098
    network_settings:
      normalize: false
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
        clip: null
      curiosity:
        gamma: 0.99
        strength: 1.0
        network_settings:
          normalize: false
          hidden_units: 4
          num_layers: 1
          activation: swish
          weight_init: orthogonal
          vis_encode_type: simple
          memory: null
          deterministic: false
        learning_rate: 0.0003
      rnd:
        gamma: 0.99
        strength: 1.0
        network_settings:
          normalize: false
          hidden_units: 4
          num_layers: 1
          activation: swish
          weight_init: orthogonal
          vis_encode_type: simple
          memory: null
          deterministic: false
        learning_rate: 0.0001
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
