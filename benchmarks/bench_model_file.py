"""Model files."""

import subprocess
import sys

import numpy as np
import pytest
from harness import Peer

import plainfit as pf


def python(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(0).normal(size=(1000, 784))


def saved_by_joblib(rows, path):
    import joblib
    from sklearn.decomposition import PCA

    joblib.dump(PCA(200).fit(rows), path)
    return joblib


def test_load(race, rows, tmp_path):
    def peer():
        joblib = saved_by_joblib(rows, tmp_path / "peer")
        return lambda: joblib.load(tmp_path / "peer")

    pf.save(pf.PCA(200).fit(rows), tmp_path / "ours")
    race(
        "Load a PCA of 200 × 784",
        lambda: pf.load(tmp_path / "ours"),
        {"joblib": Peer(peer)},
        fallback=False,
        note="checksummed, and with partial_fit's sums",
    )


def test_first_prediction(race, rows, tmp_path):
    def script(module, name):
        return python(
            f"import {module}; {module}.load({str(tmp_path / name)!r}).transform([[0] * 784])"
        )

    def peer():
        saved_by_joblib(rows, tmp_path / "peer")
        return script("joblib", "peer")

    pf.save(pf.PCA(200).fit(rows), tmp_path / "ours")
    race(
        "Start Python, load that model, transform a row",
        script("plainfit", "ours"),
        {"scikit-learn": Peer(peer)},
        target=2,
    )
