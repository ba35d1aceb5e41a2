from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pytest

from helpers.checks import Count, Finite, NonNegative, Positive, Several, Share, Whole, checked, checked_flags
from helpers.errors import InputError


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (Finite, [-1, 0.5, np.float32(2), np.int64(3)], [np.nan, np.inf, "1", None, [1]]),
        (Positive, [1e-300, 7], [0, -1, np.inf]),
        (NonNegative, [0, 7.5], [-1e-9, np.nan]),
        (Share, [0, 1], [-0.1, 1.1]),
        (Whole, [0, np.int32(4), 2**70], [-1, 1.0, "1"]),
        (Count, [1], [0, 1.5]),
        (Several, [2], [1]),
        (Literal["a", "b", None], ["b", None], ["c", 1]),
    ],
)
def test_an_argument_is_passed_on_unchanged_or_refused_by_name(kind, good, bad):
    @checked
    def echo(lead_time: kind):
        return lead_time

    assert all(echo(value) is value for value in good)
    for value in bad:
        with pytest.raises(InputError, match=r"^lead_time must be .*, not "):
            echo(value)


def test_a_flag_is_named_as_it_is_typed():
    @checked_flags
    def plan(*, lead_time: Positive = 1): ...

    with pytest.raises(InputError, match=r"^--lead-time must be a finite number above zero, not -2\.$"):
        plan(lead_time=-2)


def test_a_changed_copy_of_a_dataclass_is_checked_too():
    @checked
    @dataclass(frozen=True)
    class Costs:
        planned: Positive = 1.0

    with pytest.raises(InputError, match="planned"):
        replace(Costs(), planned=0)
