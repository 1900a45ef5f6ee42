"""Chooses, block by block, the remedy that leaves a signal below the noise with the best SINR.

Nothing is assumed about the jammer. A faint known probe is added to a copy of the block, and each remedy is
scored by how much of the probe it keeps for the power that it lets through.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from edge_aj.dsp.remedies import FRAME_SIZES, LEAST_POWER, Blanker, Remedy, candidates
from edge_aj.dsp.stft import Signal
from edge_aj.kernels._excise import moments

BLOCK_SAMPLES = 32768
MARGIN_SAMPLES = FRAME_SIZES[-1] // 2

_FEWEST_SAMPLES = 512
_LEAST_BENEFIT = 1.1
_LEAST_SECOND_BENEFIT = 1.15
_LEAST_BENEFIT_OF_A_DEARER_REMEDY = 1.02
_PROBE_AMPLITUDE = 1e-4
_STANDARD_ERRORS = 3
_LARGEST_GAIN_STEP = 100
_LONGEST_PULSE_BLOCKS = 12
_BLOCKS_BETWEEN_ROUTINE_SURVEYS = 512
# A survey costs as much as filtering some thirty blocks, so a restless jammer must not force one every time.
_SURVEYS_IN_HAND = 8
_BLOCKS_TO_EARN_A_SURVEY = 32

Plan = tuple[Remedy, ...]


@dataclass(frozen=True)
class _Signature:
    """Cheap statistics that move when a jammer comes, goes or changes, even behind automatic gain control."""

    power: float
    """Weighted toward the band's centre, as the probe's spectrum is."""
    correlation: complex
    steadiness: float
    samples: int
    """Those that are not zero."""

    @classmethod
    def of(cls, x: Signal) -> "_Signature":
        energy, amplitude_sum, lagged, count = moments(x)
        if not count:
            return cls(0.0, 0j, 0.0, 0)
        power = (energy + 0.8 * lagged.real) / count
        return cls(power, lagged / energy, amplitude_sum**2 / (count * energy), count)

    def resembles(self, other: "_Signature | None", tolerance: float) -> bool:
        return (
            other is not None
            and abs(self.power - other.power) <= tolerance * other.power
            and abs(self.correlation - other.correlation) <= tolerance
            and abs(self.steadiness - other.steadiness) <= tolerance / 2
        )


@cache
def _probes(passband: float) -> tuple[Signal, Signal]:
    """Noise with the spectrum 1 + 0.8 cos(2πf), and the part of it within the passband."""
    length = BLOCK_SAMPLES + 3 * MARGIN_SAMPLES
    white = np.random.default_rng(0).choice([-1.0, 1.0], 2 * length + 2).view(np.complex128)
    probe = white[1:] + 0.5 * white[:-1]
    low_pass = np.hanning(2 * min(round(1.5 / passband), 100) + 1)
    return probe.astype(np.complex64), np.convolve(probe, low_pass, "same").astype(np.complex64)


def _trim(x: Signal, samples: int) -> Signal:
    return x[samples : len(x) - samples]


def _apply(plan: Plan, window: Signal) -> Signal:
    """The window's block after the plan."""
    x = _trim(window, MARGIN_SAMPLES - sum(remedy.reach_samples for remedy in plan))
    for remedy in plan:
        x = remedy(x)
    return x


class _Verdict(NamedTuple):
    plan: Plan
    gain: float
    """On the wanted signal's amplitude."""
    benefit: float
    """The factor on SINR."""


class _Judge:
    """Scores plans on one window."""

    def __init__(self, window: Signal, passband: float) -> None:
        self._window = window
        block = _trim(window, MARGIN_SAMPLES)
        self._energy = self._weighted_energy(block)
        probe, centre = (part[: len(window)] for part in _probes(passband))
        # A weak signal leaves no trace in a gap, or in a part that clipped, so neither does the probe.
        parts = window.view(np.float32)
        responsive = (parts < parts.max()) & (parts > parts.min()) & np.repeat(window != 0, 2)
        if np.count_nonzero(responsive[2 * MARGIN_SAMPLES : -2 * MARGIN_SAMPLES]) < _FEWEST_SAMPLES // 2:
            responsive[:] = True
        amplitude = np.float32(_PROBE_AMPLITUDE * math.sqrt(self._energy / len(block)))
        sent = (probe.view(np.float32) * amplitude * responsive).view(np.complex64)
        self._probed = window + sent
        readers = (_trim(part, MARGIN_SAMPLES) for part in (probe, centre))
        self._readers = [reader / np.vdot(reader, _trim(sent, MARGIN_SAMPLES)).real for reader in readers]
        self._reader_norms = np.sqrt([moments(reader)[0] for reader in self._readers])

    @staticmethod
    def _weighted_energy(x: Signal) -> float:
        energy, _, lagged, _ = moments(x)
        return energy + 0.8 * lagged.real

    def verdict(self, plan: Plan, *, to_beat: float) -> _Verdict | None:
        """None unless the plan raises SINR by the factor `to_beat`."""
        y = _apply(plan, self._window)
        quieting = self._energy / max(self._weighted_energy(y), 1e-14 * self._energy)
        if quieting < to_beat:
            return None
        gain = self._assured_gain(_apply(plan, self._probed) - y)
        return _Verdict(plan, gain, quieting * gain**2) if quieting * gain**2 >= to_beat else None

    def _assured_gain(self, kept: Signal) -> float:
        """The probe's gain, less what chance could have added.

        The probe tips a few samples over a remedy's thresholds. They jump, and can pass for a large gain.
        """
        gains = np.array([np.vdot(reader, kept).real for reader in self._readers], np.float64)
        stray_energy = max(moments(kept)[0] - (gains[0] / self._reader_norms[0]) ** 2, 0.0)
        standard_errors = self._reader_norms * math.sqrt(stray_energy / (2 * len(kept)))
        # Behind a narrow filter the wanted signal is only at the centre, so the rest must not win on its own.
        return max(float(np.min(gains - _STANDARD_ERRORS * standard_errors)), 0.0)


def _loud_side_of_a_gain_step(window: Signal, *, at_start: bool) -> Signal | None:
    """The louder part of a window whose level changes once, by no more than a receiver's gain might.

    Against the quieter part, it would look like a pulse. At the start of a stream, any rise may be a warm-up.
    """
    pieces = window[: len(window) // _FEWEST_SAMPLES * _FEWEST_SAMPLES].reshape(-1, _FEWEST_SAMPLES)
    pieces = pieces[pieces.any(axis=1)]
    power = np.asarray(np.mean(np.abs(pieces) ** 2, axis=1, dtype=np.float64))
    if not len(power) or power.max() < 2 * power.min():
        return None
    loud = power > np.sqrt(power.max() * power.min())
    plausible = power.max() < _LARGEST_GAIN_STEP * power.min() or (at_start and loud[-1])
    return pieces[loud].ravel() if plausible and np.count_nonzero(np.diff(loud)) == 1 else None


def _converter_step(window: Signal) -> float:
    """The least distance between values, which is next to nothing unless they were rounded."""
    block = _trim(window, MARGIN_SAMPLES)[::7]
    distances = np.concatenate([np.diff(np.unique(part)) for part in (block.real, block.imag)])
    return float(distances.min()) if len(distances) else 0.0


def _survey(window: Signal, passband: float, *, at_start: bool) -> Plan:
    """The best remedy, and a second if another jammer remains; empty if none is worth using."""
    judge, step = _Judge(window, passband), _converter_step(window)
    loud_side = _loud_side_of_a_gain_step(window, at_start=at_start)

    def extended(first: Plan, to_beat: float, least_gain: float) -> _Verdict | None:
        best = None
        room = MARGIN_SAMPLES - sum(remedy.reach_samples for remedy in first)
        sample = _apply(first, window) if first or loud_side is None else loud_side
        for remedy in candidates(sample, passband=passband, most_reach_samples=room, step=step):
            verdict = judge.verdict((*first, remedy), to_beat=to_beat)
            if verdict and verdict.gain >= least_gain:
                best, to_beat = verdict, verdict.benefit * _LEAST_BENEFIT_OF_A_DEARER_REMEDY
        return best

    if not (one := extended((), _LEAST_BENEFIT, 0.0)):
        return ()
    if loud_side is not None:
        return one.plan
    # The first remedy leaves holes. A second that takes those for the noise level keeps next to nothing.
    return (extended(one.plan, one.benefit * _LEAST_SECOND_BENEFIT, one.gain / 3) or one).plan


class Exciser:
    """Removes tones, sweeps and pulses from the windows of one channel.

    It remembers what an unjammed block looks like, and the plan for the latest jammer. Remedies are surveyed
    again only when a block fits neither.
    """

    def __init__(self, *, passband: float) -> None:
        self._passband = passband
        self._plan: Plan = ()
        self._quiet: _Signature | None = None
        self._jammed: _Signature | None = None
        self._cleaned: _Signature | None = None
        self._blocks_since_survey = self._blocks_in_pulse = 0
        self._surveys_in_hand = float(_SURVEYS_IN_HAND)

    def clean(self, window: Signal) -> Signal | None:
        """The window's block without its jammer, or None where it is best left as it is."""
        self._blocks_since_survey += 1
        self._surveys_in_hand = min(self._surveys_in_hand + 1 / _BLOCKS_TO_EARN_A_SURVEY, _SURVEYS_IN_HAND)
        block = _trim(window, MARGIN_SAMPLES)
        seen = _Signature.of(block)
        if seen.power < LEAST_POWER:
            return None
        if self._inside_a_long_pulse(seen):
            return _apply(self._plan, window)
        if seen.resembles(self._quiet, 0.04):
            return None
        may_survey = self._surveys_in_hand >= 1 and seen.samples >= _FEWEST_SAMPLES
        y = self._reuse_plan(window, seen, may_survey)
        if y is None and may_survey:
            y = self._make_plan(window, seen)
        if y is not None and seen.samples < len(block):
            y *= block != 0
        return y

    def _inside_a_long_pulse(self, seen: _Signature) -> bool:
        """Whether noise that began as a pulse fills this block. On its own, the block would look unjammed."""
        if not (self._plan and isinstance(blanker := self._plan[0], Blanker)):
            return False
        filled = (
            seen.power > _LARGEST_GAIN_STEP * blanker.noise_power and abs(seen.steadiness - np.pi / 4) < 0.02
        )
        self._blocks_in_pulse = self._blocks_in_pulse + 1 if filled else 0
        return 0 < self._blocks_in_pulse <= _LONGEST_PULSE_BLOCKS

    def _reuse_plan(self, window: Signal, seen: _Signature, may_survey: bool) -> Signal | None:
        if not self._plan:
            return None
        y = _apply(self._plan, window)
        recent = self._blocks_since_survey < _BLOCKS_BETWEEN_ROUTINE_SURVEYS
        cleaned = _Signature.of(y)
        as_expected = recent and cleaned.resembles(self._cleaned, 0.12)
        # A strong jammer's power may vary, as with the count of pulses in a block, and still need the plan.
        if as_expected and seen.resembles(self._jammed, 0.35 if seen.power > 2 * cleaned.power else 0.08):
            return y
        stream_ends = len(y) != BLOCK_SAMPLES and cleaned.resembles(self._cleaned, 0.2)
        if (as_expected or stream_ends or not may_survey) and _Judge(window, self._passband).verdict(
            self._plan, to_beat=_LEAST_BENEFIT
        ):
            self._jammed = seen
            return y
        return None

    def _make_plan(self, window: Signal, seen: _Signature) -> Signal | None:
        self._surveys_in_hand -= 1
        plan = _survey(window, self._passband, at_start=not (self._plan or self._quiet))
        if not plan:
            self._quiet = seen
            return None
        y = _apply(plan, window)
        self._plan, self._jammed, self._cleaned = plan, seen, _Signature.of(y)
        # The edge of a stream or a gap counts against long frames, so a choice made there is soon made again.
        at_an_edge = not window[:64].any() or not window[-64:].any()
        self._blocks_since_survey = _BLOCKS_BETWEEN_ROUTINE_SURVEYS if at_an_edge else 0
        return y
