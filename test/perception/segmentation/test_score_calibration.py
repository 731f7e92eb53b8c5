import math
from dataclasses import replace

import pytest
from helpers.output_maps import DEFAULT_CALIBRATION


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"margins": [0.0] * 3}, r"expected \(\(4,\), \(4, 5\)\) for 4 classes"),
        ({"margins": [math.nan] * 4}, "NaN or infinity"),
        ({"mask_threshold": 0.6}, "mask_threshold 0.6 and threshold 0.5"),
    ],
)
def test_check_names_invalid_field(changes, message):
    with pytest.raises(ValueError, match=message):
        replace(DEFAULT_CALIBRATION, **changes).check(4)
