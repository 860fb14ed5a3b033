"""Twin delayed deep deterministic policy gradient (Fujimoto et al. 2018), as a trainer plugin."""

import jax
import jax.numpy as jnp
from pydantic import Field

from etude import plugins


class Hyperparameters(plugins.OffPolicyHyperparameters):
    tau: float = Field(0.005, ge=0, le=1)  # how far the targets move at each step of the actor
    policy_delay: int = Field(2, ge=1)
    log_std: float = -2.3  # of the noise that explores; no loss trains it
    target_noise: float = Field(0.2, ge=0)


class Algorithm(plugins.OffPolicyAlgorithm):
    metric_names = ("value_loss", "value_mean")
    burns_in = True

    def __init__(self, settings, spaces):
        if spaces.branches:
            raise ValueError("TD3 needs continuous actions.")
        self.network = settings.network_settings
        self.actor = plugins.Actor(spaces, self.network, "gaussian", settings.hyperparameters.log_std)
        self.critics = [plugins.Critic(name, settings, spaces) for name in ("critic1", "critic2")]
        self.noise_width = spaces.continuous

    def networks(self):
        def critics(layers, observations):
            return [critic.create(layers, observations) for critic in self.critics]

        return {
            "actor": plugins.Network(self.actor.create, self.network, has_target=True),
            "critics": plugins.Network(critics, self.network, has_target=True),
        }

    def update(self, model, batch, hyper):
        now, ahead = (batch.observations, batch.history), (batch.next_observations, batch.next_history)
        noise = jnp.clip(hyper.target_noise * batch.noise, -0.5, 0.5)
        next_actions = self.actions(model.target("actor"), *ahead) + noise
        next_q = self.q(model.target("critics"), *ahead, next_actions).min(0)
        targets = batch.returns + batch.discounts * next_q

        def of_critics(layers):
            q = self.q(layers, *now, batch.actions)
            loss = ((q - targets) ** 2).mean(0).sum(-1).mean(where=batch.valid)
            return loss, {"value_loss": loss, "value_mean": q[0].sum(-1).mean(where=batch.valid)}

        model, metrics = model.minimize("critics", of_critics, hyper.learning_rate)

        def of_actor(layers):
            actions = self.actions(layers, *now)
            excess = jnp.maximum(jnp.abs(actions) - 1, 0)  # out there, the critic gives no gradient back
            q = self.q(model.online("critics"), *now, actions)[0]
            return ((excess**2).sum(-1) - q.sum(-1)).mean(where=batch.valid), {}

        def improved(model):
            model, _ = model.minimize("actor", of_actor, hyper.learning_rate)
            return model.update_target("actor", hyper.tau).update_target("critics", hyper.tau)

        is_due = model.updates("critics") % hyper.policy_delay == 0
        return jax.lax.cond(is_due, improved, lambda model: model, model), metrics

    def actions(self, layers, observations, history):
        features = plugins.recall(self.actor.torso, layers, observations, history)
        return self.actor.output(layers, features, observations).mean

    def q(self, layers, observations, history, actions):
        """[critics, batch, signals], for the actions as the environment gets them."""
        actions = jnp.clip(actions, -1, 1)
        return jnp.stack([critic.taken(layers, observations, history, actions) for critic in self.critics])


TD3 = plugins.TrainerType(Hyperparameters, Algorithm, "replay")
