# Cue.yaml's task, learned from replay.
behaviors:
  Cue:
    trainer_type: dqn
    max_steps: 12000
    summary_freq: 2000
    hyperparameters:
      batch_size: 192
      buffer_init_steps: 1000
      learning_rate: 3e-3
      train_freq: 64
      steps_per_update: 8
      target_update_interval: 200
    network_settings:
      hidden_units: 32
      num_layers: 1
      memory: {sequence_length: 12, memory_size: 64}
    reward_signals:
      extrinsic: {gamma: 0.9}
env_settings: {env: ../environments/cue.py:Cue, num_envs: 8}
evaluation: {interval: 12000, episodes: 200}
