"""Which input elements a result is made from, found by changing them one at a time.

A trace cannot tell this once values have passed from one work-item to another.
"""

from __future__ import annotations

import numpy as np

import clnb
from course.launches import Id, Launch

_MOST_LAUNCHES = 1000


def influences(launch: Launch, output: str, at: Id) -> dict[str, set[int]]:
    """For each input, the flat indices that change one element. Empty if it cannot be told.

    All inputs are 1, and one at a time is raised to 2. That shows in a sum, a product or a maximum.
    """
    inputs = launch.named(np.ndarray)
    if sum(each.size for each in inputs.values()) > _MOST_LAUNCHES:
        return {}
    names = [info.name for info in launch.kernel.args]

    def element(raised: str = "", index: int = 0) -> bytes:
        values = dict(zip(names, launch.values(), strict=True))
        for name in inputs:
            values[name].fill(1)
        if raised:
            values[raised].flat[index] = 2
        launch.kernel(*values.values(), **launch.sizes, check=True)
        return bytes(values[output][at].tobytes())

    try:
        plain = element()
        return {
            name: {index for index in range(array.size) if element(name, index) != plain}
            for name, array in inputs.items()
        }
    except clnb.KernelFault:
        return {}
