# RoomsRND.yaml's task, learned from replay. Without `rnd`, SAC seldom finds the reward.
behaviors:
  Rooms:
    trainer_type: sac
    max_steps: 32000
    summary_freq: 4000
    hyperparameters:
      batch_size: 64
      learning_rate: 3e-3
      train_freq: 32
      steps_per_update: 4
      tau: 0.05
      init_entcoef: 0.05
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
      rnd:
        strength: 1
        gamma: 0.8
        learning_rate: 3e-4
        network_settings: {hidden_units: 32, num_layers: 1}
env_settings: {env: ../environments/rooms.py:Rooms, num_envs: 8}
evaluation: {interval: 32000, episodes: 1}
