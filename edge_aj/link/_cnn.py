"""The link paper's canceller: JC-CNN finds the emitters' phases, and Eq. 4 nulls the jammer's."""

import math
from dataclasses import dataclass
from functools import partial
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_aj.dsp.screen import InputScreen
from edge_aj.dsp.stage import Samples
from edge_aj.dsp.status import Status, Tally
from edge_aj.errors import InputError
from edge_aj.kernels._array import covariance
from edge_aj.kernels._cnn_features import BLOCK_SAMPLES
from edge_aj.kernels._cnn_null import null_periods
from edge_aj.kernels._cnn_tracker import Tracker
from edge_aj.link import _warnings as warnings
from edge_aj.link._cnn_model import (
    COLLISION,
    NOISE,
    NULL_POWER,
    POWER0,
    SINGLE,
    STATES,
    Estimates,
    Estimator,
    track_floor,
)
from edge_aj.link._cnn_offset import Offset
from edge_aj.link._cnn_roles import Roles
from edge_aj.link._front import Window
from edge_aj.link._identity import Hint, Wanted

SPAN_BLOCKS = 128
SPAN_SAMPLES = SPAN_BLOCKS * BLOCK_SAMPLES
"""The blocks of one span go through the network in one batch."""

_INFERENCES_PER_S = 2000  # twice in the millisecond for which the paper takes a channel to hold still
_INFER_EVERY_WITH_NO_RATE = 8
_MOST_INFER_EVERY_BY_RATE = 16
_JUDGED_BLOCKS = 64
_LEAST_COLLISION_BLOCKS = 3
_LEAST_BURST_SAMPLES = 1024
_LONGEST_WAIT_SPANS = 64
_SPANS_TO_FORGET_JAMMER = 64
_CHANNEL_CHECK_SPANS = 256
_BETTER_ANTENNA, _FAILED_ANTENNA = 1.045, 1000.0  # in power, of the other over the one in use
_LAST_SAMPLES = 512
_ARRIVAL = 3.0  # a span's power over that of the last samples before it
_HIDDEN_EMITTER_OVER_FLOOR = 10.0


@dataclass(frozen=True, kw_only=True)
class CnnStatus(Status):
    provider: str
    """What runs the network."""
    state_fractions: dict[str, float]
    """The shares of the inferred blocks that the network called noise, single and collision."""


class CnnCanceller:
    """See `edge_aj.link.Canceller`.

    Parameters
    ----------
    runtime
        ``"onnx"`` (the default) or ``"tflite"``.
    model
        A folder that `edge-aj train jc-cnn` wrote, or ``"paper"`` for the paper's architecture.
    smoothing
        λ of Eq. 13: the weight of each new block of 128 samples.
    infer_every
        The network sees one block of 128 samples in this many. Unless given, it follows `rate_hz`.
    """

    def __init__(
        self,
        *,
        wanted: Wanted = None,
        keep: str = "wanted",
        runtime: str | None = None,
        model: str | PathLike[str] | None = None,
        smoothing: float = 0.01,
        infer_every: int | None = None,
        rate_hz: float | None = None,
    ) -> None:
        if not 0 < smoothing <= 1:
            raise InputError(f"smoothing must be above 0 and at most 1, not {smoothing!r}")
        if rate_hz is not None and not 0 < rate_hz < math.inf:
            raise InputError(f"the sample rate must be a positive number, not {rate_hz!r}")
        if infer_every is None:
            affordable = math.ceil(rate_hz / BLOCK_SAMPLES / _INFERENCES_PER_S) if rate_hz else 0
            infer_every = min(affordable, _MOST_INFER_EVERY_BY_RATE) or _INFER_EVERY_WITH_NO_RATE
        if infer_every not in range(1, SPAN_BLOCKS + 1):
            raise InputError(f"infer_every must be from 1 to {SPAN_BLOCKS} blocks, not {infer_every!r}")
        self._hint, self._outputs = Hint(wanted), 2 if keep == "both" else 1
        self._step = int(infer_every) * BLOCK_SAMPLES
        # The null follows a moving jammer equally fast, however many blocks are skipped.
        self._smoothing = 1 - (1 - float(smoothing)) ** int(infer_every)
        self._estimate = Estimator(model=model, runtime=runtime)
        # On a cache line, so that no vector load straddles two.
        room = np.empty(2 * SPAN_SAMPLES + 8, np.complex64)
        self._span = room[-room.ctypes.data % 64 // 8 :][: 2 * SPAN_SAMPLES].reshape(2, -1)
        self.reset()

    def reset(self) -> None:
        self._screen, self._tally = InputScreen(), Tally()
        self._state_counts = [0] * len(STATES)
        self._restart()

    def _restart(self) -> None:
        self._filled = self._spans = self._clear_spans = 0
        self._floor = self._last_power = 0.0
        self._swapped = self._heard = False
        self._offset: Offset | None = None
        self._forget_emitters()

    def _forget_emitters(self) -> None:
        self._tracker = Tracker(self._smoothing)
        self._roles = Roles(self._hint, self._tracker, self._tally, offset_removed=bool(self._offset))
        self._patience = _Patience()

    @property
    def delay_samples(self) -> int:
        return SPAN_SAMPLES - 1

    @property
    def status(self) -> CnnStatus:
        screen, inferred = self._screen, max(sum(self._state_counts), 1)
        totals = self._tally.status(
            clipped_fraction=screen.clipped_fraction, nonfinite_samples=screen.nonfinite_samples
        )
        fractions = {name: count / inferred for name, count in zip(STATES, self._state_counts, strict=True)}
        return CnnStatus(**vars(totals), provider=self._estimate.network.provider, state_fractions=fractions)

    def process(self, x: ArrayLike) -> Samples:
        chunk = self._screen.check(x)
        channels, samples = chunk.shape
        if channels != 2:
            self._screen = InputScreen()
            remedy = "use the blind method, or pick two" if channels > 2 else "record with two antennas"
            raise InputError(f"the cnn method takes exactly two channels, not {channels}: {remedy}")
        ready = (self._filled + samples) // SPAN_SAMPLES * SPAN_SAMPLES
        out = np.empty((self._outputs, ready), np.complex64)
        taken = written = 0
        while taken < samples:
            count = min(SPAN_SAMPLES - self._filled, samples - taken)
            self._screen.copy(chunk, taken, count, self._span, self._filled)
            taken, self._filled = taken + count, (self._filled + count) % SPAN_SAMPLES
            if not self._filled:
                self._cancel(self._span, self._step, out[:, written : written + SPAN_SAMPLES])
                written += SPAN_SAMPLES
        return out

    def flush(self) -> Samples:
        out = np.empty((self._outputs, self._filled), np.complex64)
        if self._filled:
            self._cancel(self._span[:, : self._filled], BLOCK_SAMPLES, out)
        self._restart()
        return out

    def _cancel(self, x: Samples, step: int, out: Samples) -> None:
        if not self._spans % _CHANNEL_CHECK_SPANS and x.shape[1] >= BLOCK_SAMPLES:
            warnings.check_channels(Window(np.ascontiguousarray(x[:, :4096])), self._tally)
        self._spans += 1
        raw, plans = x, np.empty((-(-x.shape[1] // step), 4), np.complex128)
        if self._offset and self._offset.gone:
            self._offset = None
            self._forget_emitters()
        x = self._better_antenna_first(self._offset.remove(raw) if self._offset else raw)
        ordered = raw[::-1] if self._swapped else raw
        planned = self._plan(x, ordered, step, plans) if x.shape[1] >= BLOCK_SAMPLES else 0
        if self._roles.found_offset and not self._offset:
            self._offset, self._floor = Offset(), 0.0
            self._forget_emitters()
            self._tally.withdraw("guess")
            self._cancel(raw, step, out)
            return
        if planned < len(plans):
            plans[planned] = plans[planned - 1] if planned else self._tracker.plan()
        energies = null_periods(x, step, plans, out[0])
        if len(out) > 1:
            out[1] = ordered[0] - out[0] * np.repeat(1 / plans[:, 2].astype(np.complex64), step)[: x.shape[1]]
        self._clear_spans = 0 if np.count_nonzero(energies) else self._clear_spans + 1
        if self._clear_spans == _SPANS_TO_FORGET_JAMMER:
            self._tracker.forget_jammer()
        if self._offset:
            self._tally.add_jammed(x.shape[1], *(float(np.vdot(y, y).real) for y in (ordered[0], out[0])))
        else:
            self._count(energies, step, x.shape[1])

    def _better_antenna_first(self, x: Samples) -> Samples:
        """Changing antennas turns the output's phase, so it comes only at the first arrival or on a fault."""
        ordered = x[::-1] if self._swapped else x
        powers = last_powers = _powers(ordered[:, -_LAST_SAMPLES:])
        margin = _FAILED_ANTENNA
        if not self._heard and sum(whole := _powers(ordered)) > _ARRIVAL * self._last_power:
            powers, margin = whole, _BETTER_ANTENNA
        self._last_power = sum(last_powers)
        # Between bursts, a coarse converter can leave one channel at zero by chance.
        if powers[1] <= powers[0] * margin or powers[1] < 0.1 * _powers(ordered)[0]:
            return ordered
        self._swapped = not self._swapped
        self._forget_emitters()
        return ordered[::-1]

    def _plan(self, x: Samples, raw: Samples, step: int, plans: NDArray[np.complex128]) -> int:
        """Fill in the plan of each period that holds a whole block, and return how many do.

        `raw` is `x` before any DC offset was removed.
        """
        estimates = self._estimate_and_track_floor(x, raw, step)
        states, tracker = estimates.states.tobytes(), self._tracker
        counts = [states.count(state) for state in range(len(STATES))]
        self._state_counts = [total + count for total, count in zip(self._state_counts, counts, strict=True)]
        self._heard |= counts[NOISE] < len(states)
        first = states.index(COLLISION) if counts[COLLISION] else len(states)
        # What was there alone before the collision helps to tell who is who in it.
        if first:
            tracker.follow(estimates, 0, first, plans)
        if counts[COLLISION]:
            known = tracker.jammer
            self._identify(x, raw, first * step // BLOCK_SAMPLES, estimates, counts[COLLISION])
            if tracker.jammer is not known:  # it may have begun between the inferred blocks
                plans[:first] = tracker.plan()
            tracker.follow(estimates, first, len(states), plans)
        elif counts[SINGLE] and tracker.jammer is None:
            self._note_lone_emitter(x)
        return len(states)

    def _estimate_and_track_floor(self, x: Samples, raw: Samples, step: int) -> Estimates:
        estimates = self._estimate(x, step=step, floor=self._floor)
        before, self._floor = self._floor, track_floor(self._floor, estimates)
        # A floor first measured under an emitter may be a second emitter that the network missed.
        doubtful = self._floor and not (before or self._tracker.jammer) and NOISE not in estimates.states
        if doubtful and self._roles.judge(
            np.ascontiguousarray(raw[:, : _JUDGED_BLOCKS * BLOCK_SAMPLES]), 0.0
        ):
            self._floor /= _HIDDEN_EMITTER_OVER_FLOOR
            estimates = self._estimate(x, step=step, floor=self._floor)
        return estimates

    def _note_lone_emitter(self, x: Samples) -> None:
        sender = self._tracker.sender
        if sender and self._roles.unproven:
            self._roles.try_lone(x[0], sender.phase_rad)
        self._tally.warn(
            "lone", "a lone emitter was left alone: it is the sender, or a jammer with no sender"
        )

    def _identify(
        self, x: Samples, raw: Samples, first_block: int, estimates: Estimates, collisions: int
    ) -> None:
        """Find out who is who, if the collisions do not fit what is known or that is still in doubt."""
        tracker = self._tracker
        strange = tracker.count_strange(estimates)
        strange *= 2 * strange > collisions
        if not (strange or tracker.guessed or self._roles.unproven):
            return
        if not self._patience.is_over(self._spans, strange, float(estimates.measures[:, POWER0].max())):
            return
        start = max(min(first_block - 8, x.shape[1] // BLOCK_SAMPLES - _JUDGED_BLOCKS), 0) * BLOCK_SAMPLES
        judged = slice(start, start + _JUDGED_BLOCKS * BLOCK_SAMPLES)
        window = np.ascontiguousarray(raw[:, judged])
        every = self._estimate(x[:, judged], floor=self._floor)
        colliding = every.states == COLLISION
        if np.count_nonzero(colliding) < _LEAST_COLLISION_BLOCKS:
            return
        # Emitters that start and stop together look like one, except within their bursts.
        bursts = window[:, : len(colliding) * BLOCK_SAMPLES].compress(
            np.repeat(colliding, BLOCK_SAMPLES), axis=1
        )
        lone = estimates.measures[estimates.states == SINGLE, NULL_POWER]
        most_noise = float(np.median(lone)) if len(lone) else 0.0
        judge = partial(self._roles.judge, floor=self._floor, most_noise=most_noise)
        if judge(window) or (_LEAST_BURST_SAMPLES <= bursts.shape[1] < window.shape[1] and judge(bursts)):
            tracker.prime(every)
        elif colliding.mean() > 0.9:
            self._floor = 0.0  # the noise has risen, or the receiver's gain has

    def _count(self, energies: NDArray[np.float64], step: int, samples: int) -> None:
        nulled = np.count_nonzero(energies)
        if not nulled:
            self._tally.add_clear(samples)
        elif nulled == energies.size:
            self._tally.add_jammed(samples, *np.add.reduce(energies).tolist())
        else:
            for period, (energy, left) in enumerate(energies.tolist()):
                count = min(step, samples - period * step)
                if energy:
                    self._tally.add_jammed(count, energy, left)
                else:
                    self._tally.add_clear(count)


def _powers(x: Samples) -> list[float]:
    """Without DC, at which a dead channel may be stuck."""
    powers, sums = covariance(x).diagonal().real.tolist(), np.add.reduce(x, axis=1).tolist()
    return [max(power - abs(total / x.shape[1]) ** 2, 0.0) for power, total in zip(powers, sums, strict=True)]


class _Patience:
    """Judging a collision costs as much as many spans, so the same question is asked ever more rarely."""

    def __init__(self) -> None:
        self._due_span = self._wait_spans = self._strange_blocks = 0
        self._power = 0.0

    def is_over(self, span: int, strange_blocks: int, power: float) -> bool:
        news = strange_blocks > 2 * self._strange_blocks + 1 or (strange_blocks and power > 2 * self._power)
        if span < self._due_span and not news:
            return False
        self._wait_spans = 1 if news else min(2 * self._wait_spans + 1, _LONGEST_WAIT_SPANS)
        self._due_span, self._strange_blocks, self._power = span + self._wait_spans, strange_blocks, power
        return True
