import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest

from zonate.domains.sece.settings import SeceSettings, advise
from zonate.errors import InputError


def hexagons(side):
    row, column = np.divmod(np.arange(side * side), side)
    return np.column_stack([column + row % 2 / 2, row * 0.75**0.5])


def scattered(n):
    return np.random.default_rng(0).random((n, 2))


@pytest.mark.parametrize(
    ("positions", "zeros", "expected"),
    [
        (hexagons(60) * 137.0, 0.93, ("nb", 6, 0.3)),
        (scattered(1200), 0.77, ("nb", 10, 2.0)),
        (scattered(3500), 0.77, ("nb", 10, 0.39)),
        (scattered(20_000), 0.98, ("zinb", 10, 0.08)),
        (hexagons(150), 0.98, ("zinb", 10, 0.08)),
    ],
)
def test_advice_follows_the_platform(positions, zeros, expected):
    used = advise(SeceSettings(), positions, np.zeros(len(positions), int), zeros)
    assert (used.likelihood, used.n_neighbors, used.global_weight) == expected


def test_advice_goes_by_the_slice_and_keeps_given_settings():
    asked = SeceSettings(likelihood="zinb", radius=3)
    used = advise(asked, scattered(12_000), np.arange(12_000) % 10, 0.5)
    assert (used.likelihood, used.n_neighbors, used.global_weight) == ("zinb", None, 2.0)


@pytest.mark.parametrize(
    "bad",
    [
        {"likelihood": "poisson"},
        {"batch_size": 1},
        {"n_neighbors": 2.5},
        {"attention_epochs": None},
        {"attention_dropout": 1},
        {"global_weight": float("nan")},
        {"kernel_quantile": 2},
    ],
)
def test_impossible_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        SeceSettings(**bad)


def test_settings_survive_json():
    settings = SeceSettings(n_neighbors=np.int64(8), global_weight=np.float32(0.5))
    assert SeceSettings(**json.loads(json.dumps(asdict(settings)))) == settings


def test_import_leaves_torch_out():
    code = "import sys, zonate.domains.sece; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
