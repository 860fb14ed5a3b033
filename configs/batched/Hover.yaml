# An environment of pure JAX functions. Each episode has another mass, and the gusts grow as training goes on.
behaviors:
  Hover:
    trainer_type: ppo
    max_steps: 500000
    summary_freq: 20000
    hyperparameters: {batch_size: 512, buffer_size: 8192, num_epoch: 4, learning_rate: 1e-3, beta: 0}
    network_settings: {hidden_units: 64, activation: tanh}
    reward_signals:
      extrinsic: {gamma: 0.95}
env_settings: {env: hover.py:Hover, num_envs: 256}
environment_parameters:
  mass: {sampler_type: uniform, sampler_parameters: {min_value: 0.7, max_value: 1.3}}
  gusts: {sampler_type: ramp, sampler_parameters: {start_value: 0, end_value: 3}}
report: [info_mean/thrust]
