import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from etude.compiled.convolution import convolution
from etude.compiled.layers import JaxLayers
from etude.environments.layout import describe
from etude.errors import SettingsError
from etude.networks.initializer import Initializer
from etude.networks.layers import Layers
from etude.networks.torso import Torso
from etude.settings.behavior import NetworkSettings

SMALLEST = {"simple": 20, "nature_cnn": 36, "resnet": 15, "match3": 5, "fully_connected": 1}


def spaces_of(observation_space):
    env = gym.Env()
    env.observation_space, env.action_space = observation_space, gym.spaces.Discrete(2)
    return describe(env, {})


def body_of(shape, encoder, dtype="uint8", high=255):
    spaces = spaces_of(gym.spaces.Box(0, high, shape, dtype))
    return Torso("actor", spaces, NetworkSettings(vis_encode_type=encoder, hidden_units=8, num_layers=1))


def features(images, encoder="match3", high=255):
    """The weights follow from their names and shapes, so equal pictures give equal features."""
    torso = body_of(images.shape[1:], encoder, images.dtype, high)
    return torso.features(Initializer(1, "orthogonal", {}), [images])


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(("encoder", "side"), SMALLEST.items())
def test_numpy_and_jax_compute_the_same_features(encoder, side):
    images, initializer = noise(3, side + 3, side + 8, 2), Initializer(1, "orthogonal", {})
    torso = body_of(images.shape[1:], encoder)
    torso.features(initializer, [images])
    weights = {name: weight + 0.01 for name, weight in initializer.weights.items()}  # biases too
    acted = torso.features(Layers(weights), [images])
    learned = jax.jit(lambda weights, images: torso.features(JaxLayers(weights), [images]))(weights, images)
    assert acted.dtype == np.float32
    assert acted.std(axis=0).max() > 1e-3
    np.testing.assert_allclose(learned, acted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("kernel", "stride", "pad"), [(8, 4, 0), (4, 2, 0), (3, 1, 1), (3, 2, 1)])
def test_the_convolution_has_the_gradient_of_jaxs_own(kernel, stride, pad):
    rng = np.random.default_rng(0)
    x, weight = (rng.standard_normal(shape, np.float32) for shape in [(2, 15, 18, 3), (kernel, kernel, 3, 5)])

    def own(x, weight, stride, pad):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(x, weight, [stride] * 2, [(pad, pad)] * 2, None, None, layout)

    def gradients(function):
        return jax.jit(jax.grad(lambda *both: jnp.sin(function(*both, stride, pad)).sum(), (0, 1)))(x, weight)

    for found, expected in zip(gradients(convolution), gradients(own), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("encoder", "side"), SMALLEST.items())
def test_the_smallest_image_works(encoder, side):
    first, second = features(noise(2, side, side, 1), encoder)
    assert not np.allclose(first, second)


@pytest.mark.parametrize("encoder", ["simple", "nature_cnn", "resnet", "match3"])
def test_a_smaller_image_is_refused_with_the_minimum(encoder):
    side = SMALLEST[encoder]
    with pytest.raises(SettingsError, match=f"{side - 1}x64, but .*'{encoder}' needs at least {side}x{side}"):
        body_of((side - 1, 64, 3), encoder)


@pytest.mark.parametrize("shape", [(9, 12, 3), (12, 9, 1), (7, 7, 3), (7, 7, 20)])
def test_channels_may_come_first_or_last(shape):
    images = noise(2, *shape)
    np.testing.assert_allclose(features(images.transpose(0, 3, 1, 2)), features(images), atol=1e-6)


def test_stacked_frames_become_channels():
    frames = noise(2, 2, 9, 12, 3)
    np.testing.assert_allclose(
        features(frames), features(np.concatenate(frames.swapaxes(0, 1), -1)), atol=1e-6
    )


@pytest.mark.parametrize("high", [255, 10, 1])
def test_bytes_are_scaled_by_their_bound_and_floats_are_not(high):
    images = (noise(2, 6, 6, 3).astype(int) % (high + 1)).astype(np.uint8)
    scaled = (images / high).astype(np.float32)
    np.testing.assert_allclose(features(images, high=high), features(scaled, high=255), atol=1e-5)


@pytest.mark.parametrize(
    ("space", "kind"),
    [
        (gym.spaces.Box(0, 255, (84, 84), np.uint8), "image"),
        (gym.spaces.Box(0, 1, (84, 84)), "image"),
        (gym.spaces.Box(-1, 1, (3, 8, 8)), "image"),
        (gym.spaces.Box(-np.inf, np.inf, (30, 30)), "continuous"),
        (gym.spaces.Box(0, 255, (4, 128), np.uint8), "continuous"),
        (gym.spaces.MultiBinary((3, 8, 8)), "continuous"),
    ],
)
def test_what_counts_as_an_image(space, kind):
    assert spaces_of(space).observations[0].kind == kind
