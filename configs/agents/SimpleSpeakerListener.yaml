# A speaker sees which landmark is the goal, and cannot move. A listener moves, and hears one of three words.
# Each agent takes the behavior of its name: speaker_0 and listener_0.
default_settings:
  max_steps: 400000
  summary_freq: 16000
  hyperparameters:
    batch_size: 200
    buffer_size: 1600
    num_epoch: 6
    learning_rate: 2e-3
    lambd: 0.9
    normalize_reward: true
  network_settings: {hidden_units: 64, normalize: true}
  reward_signals:
    extrinsic: {gamma: 0.9}
behaviors:
  speaker:
    hyperparameters: {beta: 0}  # so that it settles on a code sooner
  listener:
    hyperparameters: {beta: 0.01}
env_settings: {env: mpe2.simple_speaker_listener_v4:parallel_env, num_envs: 32}
