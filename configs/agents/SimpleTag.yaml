# Three slow chasers share one policy, and learn beside the one fast runner that they hunt.
default_settings:
  hyperparameters: {lambd: 0.8, normalize_reward: true}
  network_settings: {hidden_units: 64, normalize: true}
behaviors:
  Chaser:
    max_steps: 432000  # three for each step of the game
    summary_freq: 24000
    hyperparameters: {batch_size: 600, buffer_size: 2400, num_epoch: 4, learning_rate: 1e-3, beta: 0.02}
    reward_signals:
      extrinsic: {gamma: 0.9}
  Runner:
    max_steps: 144000
    summary_freq: 8000
    hyperparameters: {batch_size: 200, buffer_size: 800, num_epoch: 8, learning_rate: 2e-3, beta: 0.01}
    reward_signals:
      # A catch costs 10. Unclipped, that teaches it to flee the field, and pay the smaller fine for leaving.
      extrinsic: {gamma: 0.9, clip: 1}
env_settings:
  env: mpe2.simple_tag_v4:parallel_env
  agents: {"adversary_*": Chaser, "agent_*": Runner}
  num_envs: 32
