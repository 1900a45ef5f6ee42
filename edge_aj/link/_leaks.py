"""Traces of the loudest stream, or of a constant, in the others: what one weight per branch cannot null."""

import numpy as np

from edge_aj.kernels._array import segment_covariances
from edge_aj.kernels._moments import beside_mirror, mean_of, part_means, run_means, tapered
from edge_aj.kernels._pieces import explained_share, filtered_share
from edge_aj.link._front import Real
from edge_aj.link._separation import Streams
from edge_aj.link._traits import BANDS, Signal, Traits, power_of

_LAG_BANDS = 8
LOADING = 0.2  # where the loud stream is this far under its mean, what is left of it is someone else


def lag_leak(streams: Streams, weak: int) -> float:
    """The share of a stream that is the loudest one through a filter; 0 unless clearly above chance."""
    # A line that both streams have is one sample, whose chance would drown the evidence of all the rest.
    smooth, leak = streams.overlap(0, weak)[0] * BANDS / streams.samples, 0.0
    # Few bands find a faint leak, and many find one in a narrow signal.
    for bands in (_LAG_BANDS, BANDS):
        excess, by_chance, deviation, in_lines = filtered_share(
            streams.bands, weak, streams.band_chances(weak), 6 * smooth, BANDS // bands, LOADING
        )
        if excess > 8 * deviation:
            leak = max(leak, excess)
    # Sharing many lines, as under a fast sweep, is no chance either.
    if in_lines + by_chance > 0.3 + 2 * smooth:
        return leak + in_lines + by_chance
    return leak + in_lines if leak and leak > 2 * _leak_by_noise(streams, weak) else 0.0


def _leak_by_noise(streams: Streams, weak: int) -> float:
    """The most that receiver noise, which both streams share, can look like a leak."""
    loud, quiet = streams.traits[0].band_levels, streams.traits[weak].band_levels
    noise = min(loud.min() * streams.beam_powers[0], quiet.min() * streams.beam_powers[weak])
    shared = abs(np.vdot(streams.weights[0], streams.weights[weak])) * noise
    return float(shared**2 * np.mean(((1 - quiet) ** 2 + (1 - loud) ** 2) / (loud + LOADING)))


def edge_leak(traits: Traits) -> float:
    """The share of a stream piled up at the band's edge, where no filter can follow a fractional lag."""
    edge = traits.band_levels[BANDS // 2 - 1 : BANDS // 2 + 1].mean()
    beside = traits.band_levels[[BANDS // 2 - 6, BANDS // 2 - 5, BANDS // 2 + 4, BANDS // 2 + 5]].mean()
    return float(edge) * 3 / BANDS if edge > 3 * beside + 0.1 else 0.0


def spills(streams: Streams, weak: int) -> Real:
    """In each band, the share of a stream that the loudest one holds too, beyond what one gain explains.

    Unlike `lag_leak` it counts however faint a trace, so it matters only if the loudest is band-limited.
    """
    if min(streams.traits[0].band_levels.tolist()) > LOADING:
        return np.zeros(BANDS)
    # Without a taper, a strong line's skirts would bury the trace.
    spectra = tapered([streams.traits[k].spectrum for k in (0, weak)])
    length = streams.samples // BANDS
    bands = segment_covariances(spectra, length)
    loud, quiet, shared = bands[:, 0, 0].real + 1e-12, bands[:, 1, 1].real, bands[:, 1, 0]
    chances = run_means(power_of(spectra[0]), length, power_of(spectra[1]))
    chances = chances * (2 * max(streams.overlap(0, weak)[0], 0.2) / length)
    weights = quiet**2 / loud  # the sender, not the noise that the streams share
    gain = weights.dot(shared) / weights.dot(quiet)
    rest = np.maximum(loud - 2 * (gain.conjugate() * shared).real + abs(gain) ** 2 * quiet, loud / 4)
    whole, beyond = (
        (np.abs(shared) ** 2 - chances) / loud,
        (np.abs(shared - gain * quiet) ** 2 - chances) / rest,
    )
    spilled = np.maximum(whole if whole.sum() < beyond.sum() else beyond, 0)
    return np.asarray(np.minimum(spilled, quiet) * (BANDS / quiet.sum()))


def image_leak(streams: Streams, weak: int) -> Signal | None:
    """If a stream holds the loudest one's conjugate, what to correlate with to measure that."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    mirrored = max(float(loud.band_levels[::-1].dot(quiet.band_levels)) / BANDS, 0.2)
    chance = mirrored * max(streams.overlap(0, weak)[0], 0.2) / streams.samples
    for probe, variance, least in quiet.probes():
        share = abs(complex(loud.y.dot(probe)) / streams.samples) ** 2
        if share > max(12 * chance * variance, least):
            return probe
    return None


def dc_offset(traits: Traits, *, suspected: bool) -> complex:
    """The constant in a stream, or 0. Once one is being removed, less proof is needed that it is off."""
    chance = (mean_of(traits.bin_powers[1:17]) + mean_of(traits.bin_powers[-16:])) / (2 * len(traits.y))
    for probe, variance, least in traits.probes():
        quarters = part_means(probe, 4)
        mean = sum(quarters) / 4
        significant = abs(mean) ** 2 > max((4 if suspected else 12) * chance * variance, least)
        # A preamble can have a mean, but not for long.
        if significant and all((quarter / mean).real > 0.3 for quarter in quarters):
            return mean
    return 0.0


def filtered_image(streams: Streams, weak: int) -> float:
    """The share of a stream that is the loudest one's conjugate through a filter."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    bands = segment_covariances(beside_mirror(quiet.spectrum, loud.spectrum), streams.samples // _LAG_BANDS)
    chance = float(loud.band_levels[::-1].dot(quiet.band_levels)) / BANDS * _LAG_BANDS / streams.samples
    return float(explained_share(bands, 1, 0, LOADING) - 4 * chance)
