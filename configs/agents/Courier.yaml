# The courier leaves before its team is paid. POCA still credits its answer, and the team earns 1.
# With `--set trainer_type=ppo` it gets no credit, and the team does no better than by chance.
behaviors:
  Team:
    trainer_type: poca
    max_steps: 20000
    summary_freq: 2000
    hyperparameters: {batch_size: 64, buffer_size: 256, learning_rate: 3e-3}
    network_settings: {hidden_units: 32}
env_settings: {env: teamwork.py:Courier, num_envs: 8}
