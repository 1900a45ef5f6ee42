"""The public face of link protection."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from edge_aj.dsp.stage import Result, Samples, Stage, run_whole
from edge_aj.dsp.status import Status
from edge_aj.dsp.subband import Band, SubBand
from edge_aj.errors import InputError
from edge_aj.link._blind import BlindCanceller
from edge_aj.link._identity import SHORTEST_HINT, Hint, Wanted


class Canceller:
    """Cancels a jammer in a stream of (channels, samples) chunks; see `edge_aj.dsp.stage.Stage`.

    Parameters
    ----------
    wanted
        Which emitter is yours, where structure cannot tell: ``"stronger"``, ``"weaker"``, samples of the
        sender or of its sync word, or a function that says whether a 1-D stream decodes.
    keep
        ``"both"`` adds the rejected emitter as a second output channel.
    band
        ``(offset, bandwidth)`` in cycles per sample. Only this band is cancelled in and written.
    method
        ``"blind"``, or ``"cnn"`` for the paper's JC-CNN, whose options follow as further keywords.
    """

    def __init__(
        self,
        *,
        wanted: Wanted = None,
        keep: Literal["wanted", "both"] = "wanted",
        band: tuple[float, float] | None = None,
        method: Literal["blind", "cnn"] = "blind",
        **cnn_options: Any,
    ) -> None:
        if keep not in ("wanted", "both"):
            raise InputError(f"keep must be 'wanted' or 'both', not {keep!r}")
        if method not in ("blind", "cnn"):
            raise InputError(f"method must be 'blind' or 'cnn', not {method!r}")
        chosen = None if band is None else Band(*band)
        if chosen is not None:
            wanted = _within(chosen, wanted)
            if cnn_options.get("rate_hz"):
                cnn_options["rate_hz"] /= chosen.decimation
        self._stage: Stage
        if method == "cnn":
            from edge_aj.link._cnn import CnnCanceller

            self._stage = CnnCanceller(wanted=wanted, keep=keep, **cnn_options)
        elif cnn_options:
            raise InputError(f"method 'blind' has no option {', '.join(cnn_options)}")
        else:
            self._stage = BlindCanceller(wanted=wanted, outputs=2 if keep == "both" else 1)
        if chosen is not None:
            self._stage = SubBand(self._stage, chosen)

    @property
    def status(self) -> Status:
        return self._stage.status

    @property
    def delay_samples(self) -> int:
        return self._stage.delay_samples

    def process(self, x: ArrayLike) -> Samples:
        return self._stage.process(x)

    def flush(self) -> Samples:
        return self._stage.flush()

    def reset(self) -> None:
        self._stage.reset()


def _within(band: Band, wanted: Wanted) -> Wanted:
    """The hint is given at the input's rate, but is used at the band's."""
    hint = Hint(wanted)
    if (decodes := hint.decodes) is not None:
        return lambda y: decodes(band.widener().process(y[None], last=True)[0])
    if hint.recording is None:
        return wanted
    if hint.recording.shape[1] < (least := 2 * SHORTEST_HINT * band.decimation):
        raise InputError(f"in this band the wanted signal must be at least {least} samples long")
    return band.narrower().process(hint.recording, last=True)


def cancel(x: ArrayLike, **options: Any) -> Result:
    """Cancel the jammer in a whole (channels, samples) record. The options are those of `Canceller`."""
    stage = Canceller(**options)._stage
    if isinstance(stage, BlindCanceller):
        return Result(stage.finish_with(x), stage.status)
    return run_whole(stage, x)
