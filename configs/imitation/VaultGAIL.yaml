# GAIL leads PPO to a reward that it does not find alone. First:
#   etude eval configs/imitation/VaultGAIL.yaml --policy configs/imitation/teachers.py:walk --record demos/vault
behaviors:
  Vault:
    trainer_type: ppo
    max_steps: 120000
    summary_freq: 12000
    hyperparameters: {batch_size: 128, buffer_size: 512, learning_rate: 1e-2, beta: 0.03}
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
      gail:
        demo_path: demos/vault
        use_actions: true
        gamma: 0.2
        learning_rate: 3e-3
        network_settings: {hidden_units: 32, num_layers: 1}
env_settings: {env: vault.py:Vault, num_envs: 8}
evaluation: {episodes: 1}
