# Demonstrations in replay show DQN a reward that it does not find alone. First:
#   etude eval configs/imitation/VaultReplay.yaml --policy configs/imitation/teachers.py:walk --record demos/vault
behaviors:
  Vault:
    trainer_type: dqn
    max_steps: 16000
    summary_freq: 2000
    hyperparameters:
      batch_size: 64
      learning_rate: 3e-3
      train_freq: 32
      steps_per_update: 4
      target_update_interval: 200
      demonstrations: {demo_path: demos/vault, share: 0.5}
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.9}
env_settings: {env: vault.py:Vault, num_envs: 8}
evaluation: {episodes: 1}
