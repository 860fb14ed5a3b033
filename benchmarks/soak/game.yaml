# Two behaviors that take turns to learn by self-play, with state in every part.
default_settings:
  max_steps: 12000
  summary_freq: 500
  checkpoint_interval: 700
  keep_checkpoints: 2
  hyperparameters: {batch_size: 32, buffer_size: 512}
  network_settings: {hidden_units: 16, vis_encode_type: fully_connected}
  self_play: {save_steps: 300, swap_steps: 100, team_change: 900, window: 4}
behaviors:
  player_1:
    trainer_type: poca
    network_settings: {memory: {memory_size: 8, sequence_length: 4}}
  player_2:
    trainer_type: dqn
    hyperparameters: {train_freq: 16}
env_settings: {env: classic/tictactoe_v3, backend: pettingzoo, num_envs: 4, seed: 1}
evaluation: {interval: 2000, episodes: 4}
threads: 1
