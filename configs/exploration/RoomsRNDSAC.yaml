# RoomsRND.yaml's task, learned from replay, and with no ending to mark a wrong door.
# Without `rnd`, SAC does not find the reward. With it, most seeds do.
behaviors:
  Rooms:
    trainer_type: sac
    max_steps: 48000
    summary_freq: 4000
    hyperparameters:
      batch_size: 64
      learning_rate: 3e-3
      train_freq: 32
      steps_per_update: 4
      tau: 0.05
      init_entcoef: 0.05
      n_step: 2
    network_settings: {hidden_units: 32, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.95}
      rnd:
        strength: 1
        gamma: 0.8
        learning_rate: 1e-4
        network_settings: {hidden_units: 32, num_layers: 1}
env_settings:
  env: ../environments/rooms.py:Rooms
  env_kwargs: {forgiving: true}
  max_episode_steps: 50
  num_envs: 8
evaluation: {interval: 48000, episodes: 1}
