"""The shortest filters whose sum nulls the loudest emitter, found band by band.

Long filters could cancel the sender too, wherever the jammer is weak. So only bands that the jammer rules
count, each by how far it stands above what is left there, and shortness carries the null into the others.
"""

import numpy as np

from edge_aj.dsp.fourier import fft
from edge_aj.dsp.stage import Samples
from edge_aj.link._front import Complex, Mask, Real
from edge_aj.link._smooth import levelled
from edge_aj.link._traits import BANDS

_RAMP_SAMPLES = 256
_OVER_SENDER = 10.0
_NULLED = 0.3  # of a band's power; a weaker band that the null fits is the jammer's too
_QUIETEST = 1e-3  # of the sender's peak
_STRONG = 2.5  # times what is left in the same bands
_LENGTH_COST, _SHORT_TAPS = 3e-4, 2.0
_EVENNESS_COST = 1e-2
_ROUNDS = 3


def band_correlations(x: Samples, sound: Mask, taps: int) -> Complex:
    """Sums of ``x[c, n + lag] x[d, n]*`` within each band, as (bands, c, d, lags from 1 - taps up)."""
    samples = x.shape[1] // BANDS * BANDS
    time, sound = np.arange(samples), sound[:samples]
    since = time - np.maximum.accumulate(np.where(sound, -1, time))
    until = np.minimum.accumulate(np.where(sound, samples, time)[::-1])[::-1] - time
    taper = np.square(np.sin(np.minimum(np.minimum(since, until) / _RAMP_SAMPLES, 1) * (np.pi / 2)))
    bins = fft(x[:, :samples] * taper.astype(np.float32), norm="ortho").astype(np.complex128)
    bins = bins.reshape(len(x), BANDS, -1).transpose(1, 0, 2)
    lags = np.arange(1 - taps, taps)
    within = np.exp(2j * np.pi / samples * np.outer(np.arange(bins.shape[2]), lags))
    sums = np.stack([(bins[:, c, None] * bins.conj()) @ within for c in range(len(x))], axis=1)
    return np.asarray(sums * np.exp(2j * np.pi / BANDS * np.outer(np.arange(BANDS), lags))[:, None, None])


def strength(powers: Real, split: float) -> Real:
    """From 0 well under the split to 1 well over it."""
    return np.asarray(1 - 1 / (1 + (powers / split) ** 4))


def shaped(axes: Complex, values: Real) -> Complex:
    return np.asarray((axes * values) @ axes.conj().T)


def _lagged(correlations: Complex) -> Complex:
    """The matrix of `lagged_covariance`, from (c, d, lags)."""
    channels, taps = len(correlations), correlations.shape[2] // 2 + 1
    lags = np.arange(taps) - np.arange(taps)[:, None] + taps - 1
    return np.asarray(correlations[:, :, lags].transpose(0, 2, 1, 3).reshape(channels * taps, -1))


def _left(correlations: Complex, taps: Complex) -> Real:
    """The output's level in each band, with the filters' own gain on white noise taken out."""
    responses = np.fft.ifft(taps, 2 * BANDS, norm="forward")
    products = np.fft.fft(responses.conj()[:, None] * responses, norm="forward")
    lags = np.arange(1 - taps.shape[1], taps.shape[1])
    gains = np.square(np.abs(responses[:, 1::2])).sum(axis=0)
    return np.asarray(np.tensordot(correlations, products[:, :, lags], 3).real / (gains + 1e-3 * gains.max()))


def shortest_null(correlations: Complex, lags: Real, *, core_ratio: float, level: bool) -> Complex:
    """Taps of unit norm for channels that are late by about `lags`.

    Bands within `core_ratio` of the strongest are taken for the jammer's. `level` evens out the taps' gain.
    """
    channels, count = correlations.shape[1], correlations.shape[3] // 2 + 1
    powers = np.linalg.eigvalsh(correlations[..., count - 1])
    heard = powers.mean(axis=1)
    jammed = core = heard > heard.max() / core_ratio
    left = np.maximum(powers[:, -2], 1e-11 * heard.max())
    lengths = (1 + np.square((np.arange(count) - count // 2 + lags[:, None]) / _SHORT_TAPS)) ** 3
    tones = np.exp(2j * np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(1 - count, count)))
    taps = np.zeros((channels, count), np.complex128)
    taps[0, lengths[0].argmin()] = 1
    for _ in range(_ROUNDS):
        gains = np.square(np.abs(np.fft.ifft(taps, 2 * BANDS)[:, 1::2])).sum(axis=0)
        weights = jammed / (BANDS * np.maximum(left, _QUIETEST * left[jammed].max()))
        values, axes = np.linalg.eigh(_lagged(np.tensordot(weights, correlations, 1)))
        jammer = shaped(axes, np.maximum(values - _STRONG, 0))
        # Inverse iteration, for the least cost at a fixed gain. Gain counts most where it has been low.
        worth = (jammed + 0.03) / (gains + 0.3 * gains.mean() if level else 1)
        gain = np.eye(channels)[:, :, None] * (worth @ tones / worth.sum())
        step = np.linalg.solve(jammer + np.diag(_LENGTH_COST * lengths.ravel()), _lagged(gain))
        for _ in range(6):
            step = step @ (step / np.abs(step).max())
        taps = (step @ taps.ravel()).reshape(channels, count)
        taps /= np.linalg.norm(taps)
        left = np.maximum(_left(correlations, taps), 1e-11 * heard.max())
        jammed = core | ((left < _NULLED * heard) & (heard > _OVER_SENDER * left[jammed].max()))
    return _evened(taps, jammer) if level else taps


def _evened(taps: Complex, jammer: Complex) -> Complex:
    """The shortest filters may all but drop part of the band, which no equaliser could bring back."""
    even = levelled(taps, floor=1e-3)
    nulling = np.linalg.inv(jammer + _EVENNESS_COST * np.eye(len(jammer)))
    even = (nulling @ (nulling @ even.ravel())).reshape(taps.shape)
    return np.asarray(even / np.linalg.norm(even))
