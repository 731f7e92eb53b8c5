import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_train.data.splits import split_in_runs


@given(st.integers(2, 5000))
def test_split_in_runs_keeps_neighbouring_frames_in_one_split(count):
    train, val = split_in_runs(count)
    assert val and len(train) >= count / 2 and not set(train) & set(val)
    assert np.count_nonzero(np.diff(val) > 1) <= count / 200
    assert count < 20 or not set(train) & {index + step for index in val for step in (-1, 1)}
