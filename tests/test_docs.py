"""The manual's examples run, and its API page is complete."""

import re
from importlib import import_module
from inspect import ismodule
from pathlib import Path

import pytest

API = (Path(__file__).parents[1] / "book/reference/api.md").read_text(encoding="utf-8")


def test_the_api_examples_run(pumps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"frame": pumps}
    for example in re.findall(r"```python\n(.*?)```", API, flags=re.DOTALL):
        exec(example, names)
    assert len(names["advice"]) == 12
    assert names["exact"] == pytest.approx(names["solution"].cost_rate, rel=1e-4)
    assert names["saving"] > 10 * names["error"]


@pytest.mark.parametrize(
    "part",
    [
        "data",
        "degradation",
        "replacement",
        "inspection",
        "inspection.beliefs",
        "inspection.systems",
        "planning",
    ],
)
def test_every_public_name_is_listed(part):
    names = [name for name, each in vars(import_module(f"helpers.{part}")).items() if not ismodule(each)]
    public = [name for name in names if not name.startswith("_")]
    assert public and [name for name in public if f"`{name}" not in API] == []
