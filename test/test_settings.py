import math

import pytest
from helpers.support import ROOT

from marine_seg_ros.errors import UserError
from marine_seg_ros.settings import Settings
from tools.settings_table import format_settings_table


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"score_threshold": 1.5}, "from 0 to 1"),
        ({"score_threshold": math.nan}, "from 0 to 1"),
        ({"track_min_hits": 2.5}, "an integer"),
        ({"min_size": True}, "number"),
        ({"min_size": None}, "number"),
        ({"port": None}, "none or flat"),
        ({"tracking": "no"}, "true or false"),
        ({"backend": "gpu"}, "auto or tensorrt or cpu"),
        ({"min_size": 0.3, "max_size": 0.1}, "above max_size"),
        ({"min_sise": 0.1}, "did you mean min_size"),
    ],
)
def test_replace_values_rejects_invalid_value(values, cause):
    with pytest.raises(UserError, match=cause):
        Settings().replace_values(values)


def test_settings_table_matches_reference():
    assert format_settings_table() in (ROOT / "docs/reference.md").read_text()
