# A 64th of the square can be learned, half of it pays at random, and the rest never pays. The draws find
# the part that can be learned. Evaluation scores only that part, and ends the run at nine guesses in ten.
behaviors:
  Tiles:
    trainer_type: ppo
    max_steps: 204800
    summary_freq: 2048
    hyperparameters:
      batch_size: 64
      buffer_size: 256
      learning_rate: 1e-3
      learning_rate_schedule: constant
      beta: 0.1
      beta_schedule: constant
      epsilon_schedule: constant
    network_settings: {hidden_units: 64}
env_settings: {env: ../environments/tiles.py:Tiles, num_envs: 16}
environment_parameters:
  x: {sampler_type: prioritized, sampler_parameters: {min_value: 0, max_value: 1}}
  y: {sampler_type: prioritized, sampler_parameters: {min_value: 0, max_value: 1}}
evaluation:
  interval: 2048
  episodes: 100
  parameters:
    x: {sampler_type: uniform, sampler_parameters: {min_value: 0, max_value: 0.125}}
    y: {sampler_type: uniform, sampler_parameters: {min_value: 0, max_value: 0.125}}
stop: {evaluation/episode_reward_mean: 0.9}
