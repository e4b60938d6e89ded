import numpy as np
import pytest

import clnb


@pytest.mark.parametrize(
    "take", [clnb.to_device, clnb.Image, lambda array: clnb.empty((1, 2)).set(array)]
)
def test_masked_elements_reach_no_device_array_or_image(take):
    with pytest.raises(clnb.ArgumentError, match="masked elements"):
        take(np.ma.masked_invalid(np.array([[1, np.nan]], np.float32)))
