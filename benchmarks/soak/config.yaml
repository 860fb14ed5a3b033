# Small, so that saves take much of the time, and with state in every part. The soak sets the trainer.
behaviors:
  CartPole-v1:
    max_steps: 20000
    summary_freq: 500
    checkpoint_interval: 700
    keep_checkpoints: 2
    hyperparameters: {batch_size: 32, buffer_size: 512}
    network_settings: {hidden_units: 16, normalize: true}
env_settings: {num_envs: 4, seed: 1}
environment_parameters:
  masspole:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.05, max_value: 0.5}
  length:
    curriculum:
      - name: long pole
        value: 1.0
        completion_criteria: {measure: reward, threshold: 10, min_lesson_length: 100}
      - name: usual pole
        value: 0.5
        completion_criteria: {measure: progress, threshold: 0.4, require_reset: true}
      - name: any pole
        value:
          sampler_type: uniform
          sampler_parameters: {min_value: 0.25, max_value: 1.0}
evaluation: {interval: 2000, episodes: 1}
threads: 1
