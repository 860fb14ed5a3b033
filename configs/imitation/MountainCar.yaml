# Clone a scripted rule, and then improve on it with PPO. First:
#   etude eval configs/imitation/MountainCar.yaml --policy configs/imitation/teachers.py:swing --record demos/car
behaviors:
  MountainCar-v0:
    trainer_type: ppo
    max_steps: 300000
    summary_freq: 30000
    hyperparameters: {batch_size: 256, buffer_size: 1024, num_epoch: 4, learning_rate: 3e-3, beta: 0.01}
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    reward_signals:
      extrinsic: {strength: 0.02}
    behavioral_cloning: {demo_path: demos/car, pretrain_steps: 50, steps: 30000}
env_settings: {num_envs: 16}
evaluation: {episodes: 100}
