"""Single-precision transforms along the last axis. Importing scipy.fft would double the start-up time."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_aj.kernels._fourier import can_transform, transform

Norm = Literal["backward", "ortho", "forward"]
_FORWARD_EXPONENT = {"backward": 0.0, "ortho": -0.5, "forward": -1.0}


def fft(x: ArrayLike, size: int | None = None, *, norm: Norm = "backward") -> NDArray[np.complex64]:
    x = np.asarray(x)
    if size is not None and size != x.shape[-1]:
        given, x = x[..., :size], np.zeros((*x.shape[:-1], size), np.complex64)
        x[..., : given.shape[-1]] = given
    if can_transform(x.shape[-1]):
        return transform(x, x.shape[-1] ** _FORWARD_EXPONENT[norm], False)
    # NumPy before 2.0 always answers in double precision.
    return np.fft.fft(x, norm=norm).astype(np.complex64, copy=False)


def ifft(x: ArrayLike, *, norm: Norm = "backward") -> NDArray[np.complex64]:
    x = np.asarray(x)
    if can_transform(x.shape[-1]):
        return transform(x, x.shape[-1] ** (-1 - _FORWARD_EXPONENT[norm]), True)
    return np.fft.ifft(x, norm=norm).astype(np.complex64, copy=False)
