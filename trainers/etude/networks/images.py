"""The image encoders that `vis_encode_type` names."""

from etude.core.spaces import SMALLEST_SIDE, Leaf
from etude.errors import SettingsError
from etude.networks.layers import Layers, Tensor

_CONVOLUTIONS = {  # channels, kernel, stride
    "simple": [(16, 8, 4), (32, 4, 2)],
    "nature_cnn": [(32, 8, 4), (64, 4, 2), (64, 3, 1)],
    "match3": [(35, 3, 1), (144, 3, 1)],
}
_RESNET_CHANNELS = (16, 32, 32)


def check_size(leaf: Leaf, encoder: str, section: str) -> None:
    """`section` is the place in the settings that chose the encoder."""
    height, width = leaf.image_sides
    if min(height, width) < (side := SMALLEST_SIDE[encoder]):
        fitting = [name for name, smallest in SMALLEST_SIDE.items() if smallest <= min(height, width)]
        raise SettingsError(
            f"The {leaf.label} is an image of {height}x{width}, but vis_encode_type '{encoder}' needs "
            f"at least {side}x{side}. Set {section}.vis_encode_type to {' or '.join(fitting)}. If it is a "
            "table, flatten it with a wrapper such as gymnasium.wrappers:FlattenObservation."
        )


def pixels(layers: Layers, leaf: Leaf, image: Tensor) -> Tensor:
    """An image as floats. Bytes are scaled so that the highest value their space allows becomes 1."""
    x = layers.floats(image)
    return x * (1 / leaf.high[0]) if leaf.dtype == "uint8" and leaf.high[0] > 1 else x


def convolve(layers: Layers, name: str, encoder: str, leaf: Leaf, image: Tensor) -> Tensor:
    """[batch, *part.shape] -> [batch, features]."""
    sides = leaf.image_axes
    others = [axis for axis in range(len(leaf.shape)) if axis not in sides]
    height, width = leaf.image_sides
    x = layers.xp.transpose(pixels(layers, leaf, image), [0, *(axis + 1 for axis in (*sides, *others))])
    x = layers.xp.reshape(x, (-1, height, width, leaf.size // (height * width)))
    if encoder == "resnet":
        return layers.flatten(_resnet(layers, name, x))
    for number, (channels, kernel, stride) in enumerate(_CONVOLUTIONS[encoder]):
        x = layers.conv(f"{name}/conv{number}", x, channels, kernel, stride)
        x = layers.xp.maximum(x, x * 0.01)  # leaky ReLU
    return layers.flatten(x)


def _resnet(layers: Layers, name: str, x: Tensor) -> Tensor:
    """IMPALA's deep network (Espeholt et al. 2018, figure 3)."""
    for stage, channels in enumerate(_RESNET_CHANNELS):
        x = layers.max_pool(layers.conv(f"{name}/stage{stage}/conv", x, channels, 3, 1, pad=1), 3, 2)
        for block in range(2):
            y = x
            for number in range(2):
                conv = f"{name}/stage{stage}/block{block}/conv{number}"
                y = layers.conv(conv, layers.activate("swish", y), channels, 3, 1, pad=1)
            x = x + y
    return layers.activate("swish", x)
