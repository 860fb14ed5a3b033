# Three lessons take the pole from a long one, which falls slowly, to one of any length. Its mass is drawn
# afresh for every episode. The run ends once the policy balances any of these poles.
behaviors:
  CartPole-v1:
    trainer_type: ppo
    max_steps: 300000
    summary_freq: 5000
    time_horizon: 64
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 10, learning_rate: 1e-3, lambd: 0.9}
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    reward_signals:
      extrinsic: {gamma: 0.98}
env_settings: {num_envs: 16}
environment_parameters:
  masspole:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.05, max_value: 0.5}
  length:
    curriculum:
      - name: long pole
        value: 1.0
        completion_criteria: {measure: reward, threshold: 200, min_lesson_length: 20}
      - name: usual pole
        value: 0.5
        completion_criteria: {measure: reward, threshold: 400, min_lesson_length: 20}
      - name: any pole
        value:
          sampler_type: uniform
          sampler_parameters: {min_value: 0.25, max_value: 1.0}
stop: {episode_reward_last100: 475}
