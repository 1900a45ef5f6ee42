"""Short filters of even gain that point a given way in each band."""

import numpy as np

from edge_aj.link._front import Complex, Real
from edge_aj.link._traits import BANDS

_LENGTH_COST = 0.02
_ROUNDS = 4


def smoothest_taps(directions: Complex, weights: Real, count: int) -> Complex:
    """From (bands, channels) unit vectors of any phase. `weights`, up to 1, say where they matter."""
    delays = np.arange(count) - count // 2
    cycles = np.fft.fftfreq(len(weights)) + 0.5 / len(weights)
    tones = np.exp(2j * np.pi * np.outer(cycles, delays))
    weighted = tones.conj().T * weights
    fit = np.linalg.solve(weighted @ tones + np.diag(_LENGTH_COST * delays**2 + 1e-3), weighted)
    # Carry the phase from band to band, and spread out what is left over after a whole turn.
    order = np.roll(np.arange(len(weights)), -int(weights.argmin()) - 1)
    steps = np.angle((directions[np.roll(order, -1)].conj() * directions[order]).sum(axis=1))
    steps -= np.angle(np.exp(1j * steps.sum())) / len(steps) * (weights.min() > 0.1)
    phases = np.empty(len(weights))
    phases[order] = np.cumsum(steps) - steps
    for _ in range(_ROUNDS):
        taps = fit @ (directions * np.exp(1j * phases)[:, None])
        phases = np.angle((directions.conj() * (tones @ taps)).sum(axis=1))
    return np.asarray(taps.T)


def levelled(taps: Complex, *, floor: float) -> Complex:
    """Taps that point as these do, with even gain. Bands under `floor` of the greatest gain count little."""
    responses = np.fft.ifft(taps, 2 * BANDS, norm="forward")[:, 1::2].T
    gains = np.square(np.abs(responses)).sum(axis=1)
    sure = gains / (gains + floor * gains.max())
    return smoothest_taps(responses / np.sqrt(gains)[:, None], sure, taps.shape[1])
