import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from plainfit.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def prose(self):
        return " ".join(self.out.split())


@pytest.fixture
def plainfit(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in a temporary folder."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more):
        try:
            status = main([*command.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def cars(tmp_path):
    """Write cars.csv, whose prices follow the other columns exactly, and return its frame."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "Id": np.arange(1, 201),
            "Model": [f"model {number}" for number in range(200)],
            "Age": rng.integers(1, 80, 200),
            "KM": rng.integers(1000, 200_000, 200),
            "Fuel": rng.choice(["Diesel", "Gas", "Petrol"], 200),
        }
    )
    premium = frame.Fuel.map({"Diesel": 0, "Gas": -500, "Petrol": 300})
    frame["Price"] = 20_000 - 100 * frame.Age - 0.02 * frame.KM + premium
    frame.to_csv(tmp_path / "cars.csv", index=False)
    return frame
