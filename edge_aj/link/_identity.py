"""Which of several emitters is wanted: by the user's hint, then history, then structure, then strength."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from edge_aj.dsp.fourier import fft, ifft
from edge_aj.dsp.stage import Samples
from edge_aj.errors import InputError
from edge_aj.kernels._array import covariance
from edge_aj.link._front import Complex
from edge_aj.link._traits import Kind, Signal, Traits, power_of

Wanted = Literal["stronger", "weaker"] | ArrayLike | Callable[[Signal], bool] | None

SHORTEST_HINT = 16
_LONGEST_HINT = 16384
_SYNC_SAMPLES = 1024

# Merits. Strength alone cannot overturn modulation, and settled history outweighs strength.
_BY_KIND = {Kind.NOISE: 0.0, Kind.TONE: 0.3, Kind.SWEEP: 0.7, Kind.MODULATED: 2.0}
_DOUBTFUL = 0.9
_WEAKER_BY_DB = 6.0  # earns a merit of 1
_FAR_WEAKER_DB, _FAR_WEAKER = 18.0, 0.6
_VERY_FAR_WEAKER_DB = 27.0
_SHAKY, _SETTLED, _PROVEN = 0.2, 1.2, 5.0
_USABLE_SNR, _RISEN, _OUTSHOUTS = 25.0, 4.0, 6.0


@dataclass(frozen=True)
class Emitter:
    traits: Traits
    power: float
    """At an antenna, while on; less where nulling the others would take most of it."""
    newcomer: bool = False
    """Whether it has only just come on, so that what has been heard of it may be a preamble."""


@dataclass(frozen=True)
class History:
    """What is known of the emitter that was last taken for the sender."""

    kind: Kind
    merit: float = 0.0
    noise_power: float | None = None
    """Set if it was chosen only for being alone."""
    guessed: bool = False
    newcomer: bool = False

    @property
    def settled(self) -> bool:
        return self.merit >= _SETTLED

    @property
    def proven(self) -> bool:
        return self.merit >= _PROVEN


class Hint:
    """The user's description of the sender."""

    def __init__(self, wanted: Wanted) -> None:
        self.given = wanted is not None
        self.strength = wanted if isinstance(wanted, str) else None
        self.decodes = wanted if callable(wanted) else None
        self.recording: Samples | None = None
        self._likeness: Traits | None = None
        if self.strength not in (None, "stronger", "weaker"):
            raise InputError(f"wanted must be 'stronger', 'weaker', samples or a function, not {wanted!r}")
        if self.given and self.strength is None and self.decodes is None:
            self.recording = _checked_recording(np.atleast_2d(np.asarray(wanted)))
            loudest = self.recording[power_of(self.recording).sum(axis=1).argmax()]
            self._likeness, self._sync = Traits.of(loudest), loudest[:_SYNC_SAMPLES]

    @property
    def needs_watching(self) -> bool:
        """Whether its proof may come in any one window and not again."""
        return self.given and self.strength is None

    def recognise(self, streams: Sequence[Traits]) -> int | None:
        """The one stream that decodes, or that holds the hint's very samples."""
        if self.decodes is not None:
            passed = [k for k, traits in enumerate(streams) if self.decodes(traits.y.copy())]
            return passed[0] if len(passed) == 1 else None
        if self._likeness is None:
            return None
        needed = min(0.8, max(0.3, 25 * self._likeness.narrowness / len(self._sync)))
        # Phase steps match whatever the carrier offset, though less sharply.
        for view in (np.asarray, _phase_steps):
            matches = [_best_match(view(traits.y), view(self._sync)) for traits in streams]
            if max(matches) > needed and (best := _clear_winner(matches, 0.15)) is not None:
                return best
        return None

    def locate(self, weights: Complex) -> int | None:
        """Given a recording through the same antennas, the row of `weights` that hears most of it."""
        if self.recording is None or len(self.recording) != weights.shape[1]:
            return None
        shares = np.square(np.abs(weights.conj() @ np.linalg.eigh(covariance(self.recording))[1][:, -1]))
        return int(shares.argmax()) if shares.max() > 0.9 * shares.sum() else None

    def prefer(self, emitters: Sequence[Emitter]) -> int | None:
        """The one emitter that fits the description."""
        if self.strength is not None:
            sign = 1 if self.strength == "stronger" else -1
            return _clear_winner([sign * 10 * np.log10(emitter.power) for emitter in emitters], 0.7)
        if self._likeness is not None and len(self._sync) >= 256:
            return _clear_winner([-_unlikeness(self._likeness, e.traits) for e in emitters], 0.25)
        return None


def choose(
    emitters: Sequence[Emitter],
    hint: Hint,
    *,
    recognised: int | None = None,
    remembered: int | None = None,
    history: History | None = None,
) -> tuple[int, History]:
    """The sender among two or more emitters. `remembered` is the one that `history` is about."""
    kinds = [emitter.traits.likely_kind for emitter in emitters]
    if history is not None and remembered is not None:
        kinds[remembered] = max(kinds[remembered], history.kind, key=_BY_KIND.__getitem__)
        if history.proven and recognised is None:
            recognised = remembered
    if recognised is not None:
        return recognised, History(kinds[recognised], _PROVEN)
    if (preferred := hint.prefer(emitters)) is not None:
        return preferred, History(kinds[preferred], _SETTLED)

    loudest = max(emitters, key=lambda emitter: emitter.power)
    under_db = [10 * math.log10(loudest.power / emitter.power) for emitter in emitters]
    by_kind = [_BY_KIND[kind] for kind in kinds]
    # What a real receiver leaves of a lone sender repeats a little too, and must not outrank it.
    doubtful = [
        k
        for k, emitter in enumerate(emitters)
        if k != remembered and under_db[k] > 3 and emitter.traits.merely_repeats(loudest.traits)
    ]
    for k in doubtful:
        by_kind[k] = min(by_kind[k], _DOUBTFUL)
    merits = [merit + min(db / _WEAKER_BY_DB, 1) for merit, db in zip(by_kind, under_db, strict=True)]
    lasting = list(merits)
    for k, emitter in enumerate(emitters):
        merits[k] += (
            _FAR_WEAKER
            * (k not in doubtful)
            * (under_db[k] > (_FAR_WEAKER_DB if emitter.newcomer else _VERY_FAR_WEAKER_DB))
        )
    earned = 0.0
    if history is not None and remembered is not None:
        earned = _earned(history, emitters, remembered)
        merits[remembered] += earned
        lasting[remembered] += earned
    best = merits.index(max(merits))
    settled = _clear_winner(lasting, 0.9) == best or (best == remembered and earned >= _SETTLED)
    merit = _SETTLED if settled else min(earned + 2 * _SHAKY, _SETTLED) if best == remembered else _SHAKY
    guessed = _clear_winner(by_kind, 0.1) != best
    if history is not None and best == remembered and earned:
        guessed &= history.guessed or history.noise_power is not None
    return best, History(kinds[best], merit, guessed=guessed, newcomer=emitters[best].newcomer)


def _earned(history: History, emitters: Sequence[Emitter], remembered: int) -> float:
    if history.noise_power is None:
        return history.merit
    # Being first counts, unless a far weaker but usable link turns up: then the first was the jammer.
    for emitter in emitters:
        if _USABLE_SNR * history.noise_power < emitter.power < emitters[remembered].power / _OUTSHOUTS:
            return 0.0
    # What has barely risen from the noise of that time is more likely a fault than a link.
    others = [emitter.power for k, emitter in enumerate(emitters) if k != remembered]
    if history.kind is Kind.MODULATED and max(others, default=np.inf) < _RISEN * history.noise_power:
        return _SETTLED + _FAR_WEAKER
    outshouted = emitters[remembered].power * 10 ** (_FAR_WEAKER_DB / 10) < max(e.power for e in emitters)
    return _SETTLED * (history.kind is Kind.MODULATED or outshouted)


def _clear_winner(scores: Sequence[float], margin: float) -> int | None:
    ranked = sorted(range(len(scores)), key=scores.__getitem__)
    return ranked[-1] if len(scores) == 1 or scores[ranked[-1]] - scores[ranked[-2]] > margin else None


def _checked_recording(given: np.typing.NDArray[np.generic]) -> Samples:
    if given.ndim != 2 or given.dtype.kind not in "iufc" or len(given) > given.shape[1]:
        raise InputError(
            f"wanted must be samples of shape (samples,) or (channels, samples), not {given.shape}"
        )
    samples = given.astype(np.complex128)
    if not np.isfinite(samples).all() or not samples.any():
        raise InputError("the wanted samples must be finite and not all zero")
    size = np.abs(samples).max(axis=0)
    heard = np.flatnonzero(size > 0.3 * size.max())
    samples = samples[:, heard[0] : heard[-1] + 1][:, :_LONGEST_HINT]
    if samples.shape[1] < SHORTEST_HINT:
        raise InputError(
            f"the wanted signal is {samples.shape[1]} samples long; it takes at least {SHORTEST_HINT}"
        )
    return np.asarray(samples / size.max(), np.complex64)


def _phase_steps(y: Signal) -> Signal:
    steps = y[2:] * y[:-2].conj()
    return np.asarray(steps - steps.mean())


def _best_match(y: Signal, sync: Signal) -> float:
    """The largest squared correlation of `sync` with any stretch of `y`."""
    sync = sync[: len(y)]
    size = -(-len(y) // 1024) * 1024
    found = ifft(fft(y, size) * fft(sync, size).conj())[: len(y) - len(sync) + 1]
    energy = np.concatenate([[0], np.cumsum(power_of(y), dtype=np.float64)])
    local = energy[len(sync) :] - energy[: len(found)] + 1e-3 * len(sync)
    return float((power_of(found) / local).max() / (power_of(sync).sum() + 1e-12))


def _unlikeness(a: Traits, b: Traits) -> float:
    spectra = np.sqrt(max(1 - np.sqrt(a.band_levels * b.band_levels).mean(), 0))
    lines = sum(abs(_power_line(a, order) - _power_line(b, order)) for order in (2, 4))
    return float(2 * spectra + abs(a.kurtosis - b.kurtosis) + lines + 0.3 * (a.repeat_lag != b.repeat_lag))


def _power_line(traits: Traits, order: int) -> float:
    """How far raising to a power strips the modulation: 1 for BPSK squared, or QPSK to the fourth."""
    raised = traits.steady[:2048] ** order
    return float(np.abs(fft(raised, 4 * len(raised))).max() / (np.abs(raised).sum() + 1e-12))
