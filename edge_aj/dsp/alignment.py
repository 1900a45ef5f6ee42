"""Whole-sample offsets between channels that were recorded separately."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge_aj.dsp.fourier import fft, ifft
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import covariance
from edge_aj.kernels._moments import mean_of, part_means, peak_of, power_of

_NEAR_SAMPLES = 3
_PEAK_OVER_FLOOR = 6.0
_LEAST_LIKENESS = 0.08
_FAR_OVER_NEAR = 1.5
_CLICK_OVER_MEAN = 4.0
_FEWEST_CHANGES = 400


@lru_cache(maxsize=8)
def _taper(samples: int) -> NDArray[np.float32]:
    """It keeps a strong tone's skirts, which agree at every offset, out of the other bins."""
    return np.asarray(np.sin(np.arange(samples) * (np.pi / samples)) ** 2, np.float32)


def cross_spectra(x: Samples) -> Samples:
    """Each channel's spectrum times the conjugate of channel 0's, at an arbitrary scale."""
    spectra = fft(x * (_taper(x.shape[1]) / np.float32(peak_of(np.abs(x[:, ::7])) or 1)))
    return np.asarray(spectra * spectra[0].conj())


def _plainly_agree(x: Samples) -> bool:
    """Whether the channels match as they lie, in a signal too wide to match at any offset that counts."""
    reach = _NEAR_SAMPLES + 1
    products = covariance(np.concatenate([x[:, reach:], x[:1, :-reach]])).tolist()
    *others, itself = (
        abs(row[0]) ** 2 / (products[0][0].real * row[c].real + 1e-300) for c, row in enumerate(products)
    )
    return bool(min(others) > 0.8 and itself < 0.2)


def find_offsets(x: Samples, max_samples: int) -> list[int] | None:
    """How many samples later than channel 0 each channel hears the same signal; None if nothing is shared.

    Offsets of up to three samples count as 0, since filters take those up.
    """
    if _plainly_agree(x):
        return [0] * len(x)
    samples = x.shape[1]
    # A few clicks on each channel would match at whatever offset they happen to lie. A quiet converter gives
    # nothing else; among noise they are cut down.
    busy = [np.count_nonzero(row[1:] != row[:-1]) >= _FEWEST_CHANGES for row in x]
    x = x - np.array([part_means(row, 1) for row in x], np.complex64)
    sizes = np.abs(x)
    limits = np.array([[_CLICK_OVER_MEAN * mean_of(row) + 1e-30] for row in sizes], np.float32)
    cross = cross_spectra(x * (1 / np.maximum(sizes, limits)))
    cross *= (np.abs(cross) + np.float32(1e-20)) ** np.float32(-0.85)
    reach = min(max_samples, samples // 3)
    lagged = ifft(cross)
    likeness = np.sqrt(
        power_of(np.concatenate([lagged[:, samples - reach :], lagged[:, : reach + 1]], axis=1))
    )
    offsets, shared = [0], False
    for row, is_busy in zip(likeness[1:], busy[1:], strict=True):
        peak = int(row.argmax())
        clear = busy[0] and is_busy and row[peak] > _PEAK_OVER_FLOOR * mean_of(row)
        near = peak_of(row[max(reach - _NEAR_SAMPLES, 0) : reach + _NEAR_SAMPLES + 1])
        # A signal that repeats matches itself at that offset too, and as well at the opposite one.
        opposite = 2 * reach - peak
        near = max(
            near, peak_of(row[max(opposite - 2 * _NEAR_SAMPLES, 0) : opposite + 2 * _NEAR_SAMPLES + 1])
        )
        far = row[peak] > _FAR_OVER_NEAR * max(
            near, likeness[0, peak] * mean_of(row) / (mean_of(likeness[0]) or 1)
        )
        far &= row[peak] > _LEAST_LIKENESS * likeness[0, reach]
        offsets.append(peak - reach if clear and far else 0)
        shared |= bool(clear)
    return offsets if shared else None
