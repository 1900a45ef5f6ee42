"""A sweep is at one frequency at a time, so a window can be shown without it, as if the sender were alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_aj.dsp.fourier import fft, ifft
from edge_aj.dsp.stage import Samples
from edge_aj.link._front import Window
from edge_aj.link._traits import power_of

_FRAME_SAMPLES, _HOP_SAMPLES = 128, 32
_TAPER = np.kaiser(_FRAME_SAMPLES + 1, 10)[:-1].astype(np.float32)
_LOBE_BINS = 3.5
_BINS = np.arange(_FRAME_SAMPLES)
_AROUND_FRAMES = 7  # on each side: a jump in frequency spoils four
_LEAST_KEPT = 0.4
_MOST_JUMPING = 0.35  # of the frames; with more, their splatter does not stand out
_NARROW = 0.85  # of the power in a quarter of the bins; white noise has about 0.6 there
_IMAGE = 1.5  # times the other cells
_SPLATTER = 1.8  # times the frames around


def _bins_apart(a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.asarray(np.abs((a - b + _FRAME_SAMPLES // 2) % _FRAME_SAMPLES - _FRAME_SAMPLES // 2))


def _spectrogram(window: Window) -> tuple[Samples, NDArray[np.float32]]:
    """Its (channels, frames, bins), and the power of all channels together."""
    cells = fft(sliding_window_view(window.x, _FRAME_SAMPLES, axis=1)[:, ::_HOP_SAMPLES] * _TAPER)
    return cells, power_of(cells.reshape(len(cells), -1)).sum(axis=0).reshape(-1, _FRAME_SAMPLES)


def is_wide_at_once(window: Window) -> bool:
    """Whether it fills more of the band at each moment than a sweep's harmonics or late echoes could."""
    powers = np.sort(_spectrogram(window)[1])
    return bool(powers[:, -_FRAME_SAMPLES // 4 :].sum() < _NARROW * powers.sum())


def without_sweep(window: Window) -> Samples | None:
    """Less each moment's strongest frequency, any image of it, and its jumps. None if that leaves little."""
    cells, powers = _spectrogram(window)
    peaks = powers.argmax(axis=1)[:, None]
    steps = _bins_apart(peaks[1:, 0], peaks[:-1, 0])
    reach = _LOBE_BINS + 2 * np.median(steps)
    kept = _bins_apart(_BINS, peaks) > reach

    left = (powers * kept).sum(axis=1)
    around = sliding_window_view(np.pad(left, _AROUND_FRAMES, "reflect"), 2 * _AROUND_FRAMES + 1)
    kept[left > _SPLATTER * np.median(around, axis=1)] = False
    kept[sliding_window_view(~window.heard, _FRAME_SAMPLES)[::_HOP_SAMPLES].any(axis=1)] = False

    image = kept & (_bins_apart(-_BINS, peaks) <= reach)
    if image.any() and powers[image].mean() > _IMAGE * powers[kept].mean():
        kept &= ~image
    jumping = np.convolve(steps > reach, np.ones(_FRAME_SAMPLES // _HOP_SAMPLES)) > 0
    if kept.mean() < _LEAST_KEPT or jumping.mean() > _MOST_JUMPING:
        return None

    pieces = ifft(cells * kept) * (_TAPER * np.float32(_HOP_SAMPLES / _TAPER.dot(_TAPER)))
    rest = np.zeros_like(window.x)
    for start in range(0, _FRAME_SAMPLES, _HOP_SAMPLES):
        part = pieces[:, :, start : start + _HOP_SAMPLES].reshape(len(rest), -1)
        rest[:, start : start + part.shape[1]] += part
    return rest
