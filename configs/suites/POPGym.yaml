# pip install popgym
# Name the suit of the card that was shown four steps ago. Rewards run from -1 to 1; guessing gets -0.5.
behaviors:
  RepeatPrevious:
    max_steps: 102400
    summary_freq: 10240
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 4, learning_rate: 5e-3, normalize_reward: true}
    network_settings:
      hidden_units: 32
      num_layers: 1
      memory: {sequence_length: 16, memory_size: 64}
    reward_signals:
      extrinsic: {gamma: 0.5} # each answer is paid at once
env_settings: {env: popgym:popgym-RepeatPreviousEasy-v0, num_envs: 16}
evaluation: {interval: 102400, episodes: 100}
