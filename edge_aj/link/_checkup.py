"""A quick look at a null that the tracker holds by the sender's modulus, in place of a full review."""

import numpy as np

from edge_aj.kernels._array import combine, covariance
from edge_aj.kernels._moments import mean_of, mean_product, modulus_error, power_of
from edge_aj.link._front import Complex, Front, Window

_SUSPICIOUS = 6.0  # times what chance gives; a full review then decides


def is_clean(window: Window, front: Front, sender: Complex, jammer: Complex, overlap: float) -> bool:
    """Whether the output shows no trace of DC, or of the jammer's image, slope or curvature."""
    if window.rail or np.count_nonzero(window.damaged):
        return False
    branches = front.branches(window)
    y, u = combine(branches, sender)[1:-1], combine(branches, jammer)
    rows = np.empty((6, len(y)), np.complex64)
    power = power_of(y)
    rows[0] = modulus_error(y, mean_product(power, power) / (mean_of(power) or 1), 1.0)
    rows[1], rows[2] = y, 1
    np.conjugate(u[1:-1], out=rows[3])
    np.subtract(u[2:], u[:-2], out=rows[4])
    np.add(u[2:], u[:-2], out=rows[5])
    products, limit = covariance(rows).tolist(), _SUSPICIOUS * max(overlap, 1) / len(y)
    return all(
        abs(products[i][j]) ** 2 < limit * products[i][i].real * products[j][j].real
        for i in range(2)
        for j in range(2, len(rows))
    )
