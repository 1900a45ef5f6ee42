"""Takes out a DC offset that is loud enough to pass for a jammer. A null on it would cost the sender gain."""

import numpy as np

from edge_aj.dsp.stage import Samples

_MOST_SAMPLES = 1 << 20
_FEWEST_TO_MOVE = 4096  # the mean of fewer samples may be the sender's
_MOVED, _GONE = 0.1, 0.03  # in amplitude


class Offset:
    """The channels' running mean."""

    def __init__(self) -> None:
        self._mean = np.zeros(2, np.complex128)
        self._samples, self._largest = 0, 0.0

    @property
    def gone(self) -> bool:
        return bool(np.linalg.norm(self._mean) < _GONE * self._largest)

    def remove(self, x: Samples) -> Samples:
        """The span less the offset, with its gaps still zero."""
        heard = x.any(axis=0)
        if not (samples := int(np.count_nonzero(heard))):
            return x
        change = x.sum(axis=1, dtype=np.complex128) / samples - self._mean
        if samples >= _FEWEST_TO_MOVE and np.linalg.norm(change) > _MOVED * np.linalg.norm(self._mean):
            self._samples = 0
        self._samples = min(self._samples + samples, _MOST_SAMPLES)
        self._mean += change * samples / self._samples
        self._largest = max(self._largest, float(np.linalg.norm(self._mean)))
        return np.asarray((x - self._mean.astype(np.complex64)[:, None]) * heard)
