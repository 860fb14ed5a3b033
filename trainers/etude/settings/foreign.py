"""What Stable-Baselines3, RL Zoo, CleanRL and RLlib call Etude's settings."""

_PPO, _SAC, _DQN = ("ppo",), ("sac", "tqc"), ("dqn",)
_ALL, _REPLAY = _PPO + _SAC + _DQN, _SAC + _DQN

# The trainers, the other libraries' names, Etude's key as `--set` takes it, and how the value converts.
NAMES = (
    (_ALL, "gamma", "reward_signals.extrinsic.gamma", ""),
    (_ALL, "lr policy_lr q_lr actor_lr critic_lr alpha_lr", "hyperparameters.learning_rate", ""),
    (_ALL, "anneal_lr lr_schedule", "hyperparameters.learning_rate_schedule", "linear or constant"),
    (_ALL, "n_timesteps total_timesteps timesteps_total num_env_steps_sampled_lifetime", "max_steps", ""),
    (_ALL, "n_envs num_envs", "env_settings.num_envs", ""),
    (_ALL, "num_envs_per_env_runner num_envs_per_worker", "env_settings.num_envs", "over all workers"),
    (_ALL, "num_env_runners num_rollout_workers num_workers", "env_settings.num_workers", ""),
    (_ALL, "env env_id", "env_settings.env", ""),
    (_ALL, "env_config env_kwargs", "env_settings.env_kwargs", ""),
    (_ALL, "env_wrapper", "env_settings.wrappers", ""),
    (_ALL, "seed", "env_settings.seed", ""),
    (_ALL, "cuda num_gpus num_gpus_per_learner", "device", "auto, cpu or gpu"),
    (_ALL, "net_arch fcnet_hiddens hiddens", "network_settings.hidden_units", "a list of widths"),
    (_ALL, "activation_fn fcnet_activation", "network_settings.activation", ""),
    (_ALL, "ortho_init", "network_settings.weight_init", "orthogonal or lecun"),
    (_ALL, "policy_kwargs model model_config", "network_settings", ""),
    (_ALL, "normalize norm_obs observation_filter", "network_settings.normalize", "true or false"),
    (_ALL, "clip_rewards clip_reward", "reward_signals.extrinsic.clip", ""),
    (_ALL, "eval_freq evaluation_interval", "evaluation.interval", "in environment steps"),
    (_ALL, "n_eval_episodes eval_episodes evaluation_duration", "evaluation.episodes", ""),
    (_ALL, "save_freq checkpoint_freq checkpoint_frequency", "checkpoint_interval", "in environment steps"),
    (_ALL, "log_interval", "summary_freq", "in environment steps"),
    (_PPO, "n_steps num_steps rollout_fragment_length", "hyperparameters.buffer_size", "times num_envs"),
    (_PPO, "train_batch_size train_batch_size_per_learner", "hyperparameters.buffer_size", ""),
    (_PPO, "minibatch_size sgd_minibatch_size", "hyperparameters.batch_size", ""),
    (_PPO, "num_minibatches", "hyperparameters.batch_size", "buffer_size divided by that number"),
    (_PPO, "n_epochs update_epochs num_epochs num_sgd_iter", "hyperparameters.num_epoch", ""),
    (_PPO, "gae_lambda lambda lambda_", "hyperparameters.lambd", ""),
    (_PPO, "clip_range clip_coef clip_param", "hyperparameters.epsilon", ""),
    (_PPO, "ent_coef entropy_coeff", "hyperparameters.beta", ""),
    (_PPO, "entropy_coeff_schedule", "hyperparameters.beta_schedule", "linear or constant"),
    (_PPO, "vf_coef vf_loss_coeff", "hyperparameters.value_coef", ""),
    (_PPO, "vf_share_layers", "hyperparameters.shared_critic", ""),
    (_PPO, "norm_reward", "hyperparameters.normalize_reward", ""),
    (_ALL, "use_lstm", "network_settings.memory", ""),
    (_ALL, "max_seq_len", "network_settings.memory.sequence_length", ""),
    (_ALL, "lstm_cell_size lstm_hidden_size", "network_settings.memory.memory_size", "twice that number"),
    (_PPO + _DQN, "grad_clip", "hyperparameters.max_grad_norm", ""),
    (_REPLAY, "learning_starts", "hyperparameters.buffer_init_steps", ""),
    (_REPLAY, "num_steps_sampled_before_learning_starts", "hyperparameters.buffer_init_steps", ""),
    (_REPLAY, "train_batch_size train_batch_size_per_learner", "hyperparameters.batch_size", ""),
    (_REPLAY, "replay_buffer_config capacity", "hyperparameters.buffer_size", ""),
    (_REPLAY, "gradient_steps", "hyperparameters.steps_per_update", "train_freq divided by that number"),
    (_REPLAY, "train_frequency", "hyperparameters.steps_per_update", ""),
    (_REPLAY, "training_intensity", "hyperparameters.steps_per_update", "batch_size divided by that number"),
    (_REPLAY, "rollout_fragment_length", "hyperparameters.train_freq", "times num_envs"),
    (_REPLAY, "store_buffer_in_checkpoints", "hyperparameters.save_replay_buffer", ""),
    (_REPLAY, "n_steps", "hyperparameters.n_step", ""),
    (_REPLAY, "replay_buffer_class n_sampled_goal goal_selection_strategy", "hyperparameters.hindsight", ""),
    (_SAC, "policy_frequency", "hyperparameters.policy_delay", ""),
    (_SAC, "dropout_rate", "hyperparameters.critic_dropout", ""),
    (_SAC, "twin_q", "hyperparameters.n_critics", "2 or 1"),
    (("tqc",), "top_quantiles_to_drop_per_net", "hyperparameters.top_quantiles_to_drop", ""),
    (_SAC, "ent_coef alpha initial_alpha", "hyperparameters.init_entcoef", "which is then learned"),
    (_DQN, "target_network_frequency", "hyperparameters.target_update_interval", ""),
    (_DQN, "target_network_update_freq", "hyperparameters.target_update_interval", ""),
    (_DQN, "start_e initial_epsilon", "hyperparameters.exploration_initial_eps", ""),
    (_DQN, "end_e final_epsilon", "hyperparameters.exploration_final_eps", ""),
    (_DQN, "epsilon", "hyperparameters.exploration_final_eps", "reached from exploration_initial_eps"),
    (_DQN, "td_error_loss_fn", "hyperparameters.loss", "huber or squared"),
)
# Some of these look like a key that means something else.
_WITHOUT_AN_EQUAL = (
    "adam_epsilon autotune clip_range_vf clip_vloss kl_coeff kl_target noisy norm_adv "
    "normalize_advantage num_atoms optimize_memory_usage sde_sample_freq target_entropy "
    "use_critic use_gae use_kl_loss use_sde vf_clip_param"
)


def translation(key: str, trainer: str | None = None) -> str:
    """A sentence that gives Etude's key for another library's name; empty for any other word."""
    name = key.lower().replace("-", "_")
    answers = {
        trainers: f"'{ours}'" + (f" ({how})" if how else "")
        for trainers, theirs, ours, how in NAMES
        if name in theirs.split() and trainer in (None, *trainers)
    }
    if len(answers) > 1:
        answers = {trainers: f"{answer} for {' and '.join(trainers)}" for trainers, answer in answers.items()}
    if answers:
        return f" In Etude this is {', and '.join(answers.values())}."
    return " Etude has no such setting. Remove it." if name in _WITHOUT_AN_EQUAL.split() else ""
