"""Which of a collision's emitters is the jammer, decided on the same grounds as in the blind method."""

import numpy as np

from edge_aj.dsp.stage import Samples
from edge_aj.dsp.status import Tally
from edge_aj.kernels._array import combine, covariance
from edge_aj.kernels._cnn_tracker import SAME_EMITTER_RAD, Emitter, Tracker, apart_rad
from edge_aj.link import _evidence as evidence
from edge_aj.link import _identity as identity
from edge_aj.link import _warnings as warnings
from edge_aj.link._copies import is_copy
from edge_aj.link._front import Front, Window
from edge_aj.link._leaks import lag_leak
from edge_aj.link._repair import repair
from edge_aj.link._separation import LEAST_SAMPLES, Streams
from edge_aj.link._traits import Kind, Traits
from edge_aj.link._view import look

_OVER_FLOOR = 2.0
_ALIGNED_RAD = 0.4
_MOST_CLIPPED = 0.05  # beyond it, the samples that are left are no fair sample


class Roles:
    """Names the emitters for a tracker, and vetoes a collision that is one emitter by two routes."""

    def __init__(self, hint: identity.Hint, tracker: Tracker, tally: Tally, *, offset_removed: bool) -> None:
        self._hint, self._tracker, self._tally = hint, tracker, tally
        self._offset_removed = offset_removed
        self._history: identity.History | None = None
        self._history_phase_rad = 0.0
        self.found_offset = False
        """Whether the last jammer named was a constant, which needs no null."""

    @property
    def unproven(self) -> bool:
        """Whether a decoder or a sync word could still settle the question."""
        return self._hint.needs_watching and not (self._history and self._history.proven)

    def try_lone(self, y: np.typing.NDArray[np.complex64], phase_rad: float) -> None:
        """Algorithm 1's check. Only success counts: a packet cut short fails to decode too."""
        traits = Traits.of(y)
        if self._hint.recognise([traits]) is not None:
            _, self._history = identity.choose([identity.Emitter(traits, 1.0)], self._hint, recognised=0)
            self._history_phase_rad = phase_rad

    def judge(self, x: Samples, floor: float, *, most_noise: float = 0.0) -> bool:
        """Whether `x` holds two emitters. If so, the tracker is told which is which.

        `x` keeps any DC offset, since the converter's steps and rails cannot be found without it.
        `most_noise` bounds a floor that is still unknown.
        """
        window = Window(x)
        if (found := _separate(window, offset_removed=self._offset_removed)) is None:
            return False
        streams, carrier = found
        emitters = [_as_emitter(streams, k) for k in range(2)]
        recognised = self._hint.recognise(streams.traits)
        remembered, history = self._recall(streams, emitters, floor or most_noise)
        above_floor = 0 < _OVER_FLOOR * floor < streams.beam_powers[1] * streams.on_powers[1]
        structured = evidence.has_structure(streams, 1)
        spur = evidence.is_spur(streams, 1)
        if recognised == 1 or (not spur and (structured or (above_floor and remembered == 1))):
            sender, history = identity.choose(
                [identity.Emitter(streams.traits[k], float(streams.loudness[k])) for k in range(2)],
                self._hint,
                recognised=recognised,
                remembered=remembered,
                history=history,
            )
        elif (above_floor or spur) and (remembered == 0 or streams.traits[0].kind is not Kind.NOISE):
            # That is enough to null the weaker one, but never to null the other.
            sender, history = 0, history or identity.History(streams.traits[0].kind)
        else:
            return False
        if lag_leak(streams, 1) and (sender == 0 or streams.loudness[0] < 10 * streams.loudness[1]):
            return False  # one tap would cost the sender more than it removes
        needs_structure = structured and recognised != 1
        if not (carrier or _outlasts_repair(window, needs_structure=needs_structure)):
            return False
        jamming = streams.y[1 - sender]
        self.found_offset = carrier and bool(abs(jamming.mean()) ** 2 > jamming.var())
        self._history, self._history_phase_rad = history, emitters[sender].phase_rad
        self._tracker.identify(
            sender=emitters[sender],
            jammer=emitters[1 - sender],
            lone_was_sender=None if remembered is None else remembered == sender,
            guessed=history.guessed,
        )
        self._tally.withdraw("lone")
        warnings.note_choice(history, self._tally)
        if (
            apart_rad(emitters[0].phase_rad, emitters[1].phase_rad) < _ALIGNED_RAD
            and self._tracker.sender_seen_alone
        ):
            self._tally.warn(
                "aligned", "the sender is nearly aligned with the jammer: move or turn the antennas"
            )
        return True

    def _recall(
        self, streams: Streams, emitters: list[Emitter], floor: float
    ) -> tuple[int | None, identity.History | None]:
        """The stream that was taken for the sender before, or else the one that was there alone."""
        lone = self._tracker.sender if self._tracker.sender_seen_alone else None
        if self._history is None and lone is None:
            return None, None
        phase_rad = lone.phase_rad if lone else self._history_phase_rad
        # By the share of each stream, since under a strong jammer the weak one's phase is poorly known.
        direction = np.array([lone.ratio if lone else np.exp(1j * phase_rad), 1])
        shares = np.abs(streams.weights.conj() @ direction) ** 2 / streams.on_powers
        index = int(shares.argmax())
        if shares[index] < 0.7 * shares.sum():
            return None, None
        if self._history and (not lone or apart_rad(phase_rad, self._history_phase_rad) < SAME_EMITTER_RAD):
            return index, self._history
        if lone and not 0.25 < shares[index] * lone.power1 < 4:
            return None, None
        return index, identity.History(streams.traits[index].kind, noise_power=floor or float("inf"))


def _separate(window: Window, *, offset_removed: bool) -> tuple[Streams, bool] | None:
    """Two streams that owe nothing to each other, and whether the louder is a bare carrier."""
    # From all over the window, whose start may be silent.
    step = Window(window.x[:, :: max(window.x.shape[1] // 256, 1)].copy()).step
    # A clipped emitter's distortion has a direction of its own. Zeros stay: in few bits, they are noise.
    kept = window.gaps | ~window.damaged
    x, heard = window.x.compress(kept, axis=1), ~window.gaps[kept]
    if x.shape[1] < LEAST_SAMPLES or not heard.any() or window.clipped_shares.max() > _MOST_CLIPPED:
        return None
    # A receiver's DC offset would pass for an emitter, so it stays only if it is the loudest thing there.
    offsets = x.mean(axis=1, keepdims=True, where=heard)
    varying = (x - offsets) * heard
    carrier = not offset_removed and bool(np.abs(offsets).max() > 0.5 * np.abs(varying).max())
    x = x if carrier else varying
    streams = Streams(x)
    if streams.count < 2 or min(streams.loudness[1], streams.power_apart(1)) < step**2:
        return None
    if not (streams.hears_something or streams.traits[1].sub_gaussian):
        return None
    if not evidence.collides(streams, 1):
        return None
    if _is_iq_image(x) or _is_filtered_copy(streams.y) or is_copy(streams, 1):
        return None
    return streams, carrier


def _outlasts_repair(window: Window, *, needs_structure: bool) -> bool:
    """Whether the weaker emitter is still there once the louder one's lags and images are taken out."""
    view = look(window, Front.plain(2))
    if view is None:
        return False
    view = repair(view)
    return bool(view.rivals) if needs_structure else view.streams.count > 1 and view.is_independent(1)


def _is_filtered_copy(streams: Samples) -> bool:
    """Whether most of the weak stream follows the loud one bin by bin, as a narrow signal's echo does."""
    size = min(256, streams.shape[1] // 16)
    segments = streams[:, : streams.shape[1] // size * size].reshape(2, -1, size)
    loud, weak = np.fft.fft(segments * np.hanning(size))
    loud_levels = np.sum(np.abs(loud) ** 2, axis=0)
    explained = np.abs(np.sum(weak * loud.conj(), axis=0)) ** 2 / (loud_levels + 1e-6 * loud_levels.mean())
    return bool(explained.sum() > 0.5 * np.linalg.norm(weak) ** 2)


def _is_iq_image(x: Samples) -> bool:
    """Whether the weaker principal axis mirrors the stronger, which would separate into I and Q."""
    powers, axes = np.linalg.eigh(covariance(x))
    weak, strong = (combine(x, axis) for axis in axes.T)
    mirrored = abs(complex(weak.astype(np.complex128) @ strong) / len(weak)) ** 2
    return bool(powers[1] > 50 * powers[0] and mirrored > 0.25 * powers[0] * powers[1])


def _as_emitter(streams: Streams, index: int) -> Emitter:
    """With no sightings, so that the network's first estimate replaces it."""
    gains = streams.mixing[:, index]
    power0, power1 = (np.abs(gains) ** 2 * streams.on_powers[index] + 1e-300).tolist()
    return Emitter(float(np.angle(gains[0] * gains[1].conjugate())), power0, power1, sightings=0)
