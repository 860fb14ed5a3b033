# Cloning alone: SAC's one step earns it no update. First train configs/ppo/Hopper.yaml as the run `hopper`, and:
#   etude eval hopper --record demos/hopper
behaviors:
  Hopper-v5:
    trainer_type: sac
    max_steps: 1
    hyperparameters: {batch_size: 256, learning_rate: 1e-3}
    network_settings: {hidden_units: 64, activation: tanh, normalize: true}
    behavioral_cloning: {demo_path: demos/hopper, pretrain_steps: 10000}
evaluation: {episodes: 10}
