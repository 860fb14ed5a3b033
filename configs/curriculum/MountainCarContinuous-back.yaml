# Two lessons that are far apart. A car that cannot reach the flag with the usual engine soon learns to stand
# still, so it goes back to the strong one before that happens. Evaluation always uses the usual engine.
behaviors:
  MountainCarContinuous-v0:
    trainer_type: ppo
    max_steps: 204800
    summary_freq: 5120
    time_horizon: 32
    hyperparameters:
      batch_size: 128
      buffer_size: 512
      num_epoch: 4
      learning_rate: 1e-3
      learning_rate_schedule: constant
      beta: 0.005
      lambd: 0.98
      epsilon_schedule: constant
      normalize_reward: true
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
env_settings: {num_envs: 8}
environment_parameters:
  power:
    curriculum:
      - name: strong engine
        value: 0.096
        completion_criteria: {measure: reward, threshold: 80, min_lesson_length: 10}
      - name: usual engine
        value: 0.0015
        regression_criteria: {measure: reward, threshold: 40, min_lesson_length: 4, require_reset: true}
evaluation: {interval: 10240, episodes: 10}
stop: {evaluation/episode_reward_mean: 90}
