"""A convolution whose gradient stays fast inside a compiled loop.

XLA's fast CPU kernels need images as [batch, height, width, channels]. JAX's own gradient convolves along
other axes, and XLA rearranges those only outside loops; inside one it runs up to 18 times slower. So the
gradient is written here as two convolutions that already have the fast layout.
"""

from functools import partial
from typing import Any

import jax

from etude.networks.layers import Tensor

_convolve = partial(jax.lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolution(x: Tensor, weight: Tensor, stride: int, pad: int) -> Tensor:
    """[batch, height, width, channels], with weights [kernel, kernel, channels in, channels out]."""
    return _convolve(x, weight, (stride, stride), [(pad, pad)] * 2)


def _forward(x: Tensor, weight: Tensor, stride: int, pad: int) -> tuple[Tensor, Any]:
    return convolution(x, weight, stride, pad), (x, weight)


def _backward(stride: int, pad: int, inputs: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    x, weight = inputs
    kernel, strides = len(weight), (stride, stride)
    unread = [(side + 2 * pad - kernel) % stride for side in x.shape[1:3]]  # pixels past the last window
    margins = [(kernel - 1 - pad, kernel - 1 - pad + extra) for extra in unread]
    by_x = _convolve(gradient, weight[::-1, ::-1].swapaxes(2, 3), (1, 1), margins, lhs_dilation=strides)
    # With batch and channels swapped, the gradient is a kernel that slides over the image.
    swapped = x.swapaxes(0, 3), gradient.transpose(1, 2, 0, 3)
    by_weight = _convolve(*swapped, (1, 1), [(pad, pad)] * 2, rhs_dilation=strides)
    return by_x, by_weight[:, :kernel, :kernel].transpose(1, 2, 0, 3)


convolution.defvjp(_forward, _backward)
