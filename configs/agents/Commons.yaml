# Giving costs the giver, and pays the team. POCA learns to give, and each agent earns 1.
# With `--set trainer_type=ppo` they learn to keep, and earn 0.5.
behaviors:
  Team:
    trainer_type: poca
    max_steps: 20000
    summary_freq: 2000
    hyperparameters: {batch_size: 64, buffer_size: 256, learning_rate: 3e-3}
    network_settings: {hidden_units: 32}
env_settings: {env: teamwork.py:Commons, num_envs: 8}
