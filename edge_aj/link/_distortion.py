"""How much of a stream is what amplifiers and mixers near their limits make of the loudest."""

import numpy as np

from edge_aj.link._front import Front, Window
from edge_aj.link._separation import Streams
from edge_aj.link._traits import on_power, power_of

_MOST_SAMPLES = 4096
_OVER_WEAK = 200.0  # times the weak stream's power


def distortion_share(window: Window, front: Front, streams: Streams, weak: int) -> float:
    """Each channel's odd powers are sent through its own taps, and the stream is fitted with them."""
    x = np.array([row / (on_power(row) ** 0.5 or 1) for row in front.corrected(window.x)])
    powers, squares = power_of(x), x * x
    energies = powers.sum(axis=1, keepdims=True) + np.float32(1e-9)
    mirrored = (squares * x).conj()
    rows = [streams.y[weak : weak + 1]]
    for term in (powers * x, mirrored, mirrored * powers, squares**2 * x):
        term -= x * (term * x.conj()).sum(axis=1, keepdims=True) / energies
        rows.append(front.filtered(term, window)[:, -streams.samples :])
    stacked = np.concatenate(rows)[:, -_MOST_SAMPLES:].astype(np.complex128)
    products = stacked @ stacked.conj().T / stacked.shape[1]
    # Each term holds the weak stream too, up to 25 times. That is all that is left of one beside a steady
    # envelope, or of several that cancel each other, so such terms must not count.
    gains = np.tile(np.square(np.abs(front.taps)).sum(axis=1), len(rows) - 1)
    least = _OVER_WEAK * gains * streams.loudness[weak] / streams.loudness[0] + 1e-30
    shared = products[1:, 0] * (products.diagonal()[1:].real > least)
    inner = products[1:, 1:] + np.diag(np.where(shared == 0, 1e9, least / 4))
    explained = np.vdot(shared, np.linalg.solve(inner, shared)).real / products[0, 0].real
    return float(explained - np.count_nonzero(shared) / stacked.shape[1])
