# A little cloning lets PPO find a reward that it does not find alone. First:
#   etude eval configs/imitation/VaultCloning.yaml --policy configs/imitation/teachers.py:walk --record demos/vault
behaviors:
  Vault:
    trainer_type: ppo
    max_steps: 20000
    summary_freq: 2000
    hyperparameters: {batch_size: 128, buffer_size: 512, learning_rate: 3e-3}
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
    behavioral_cloning: {demo_path: demos/vault, pretrain_steps: 200, steps: 1}
env_settings: {env: vault.py:Vault, num_envs: 8}
evaluation: {episodes: 1}
