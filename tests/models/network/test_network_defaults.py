"""Default settings on tables that are hard, dirty or large."""

import tracemalloc

import numpy as np
import pytest

import plainfit as pf
from plainfit.models.network import data, settings


def held_out_score(model, X, y):
    half = len(y) // 2
    return model.fit(X[:half], y[:half]).score(X[half:], y[half:])


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "accuracy"), [(1_600, 0.85), (4_000, 0.97)])
def test_a_hard_problem_is_trained_for_longer(rows, accuracy):
    rng = np.random.default_rng(0)
    radius, y = np.sqrt(rng.random(rows)), rng.integers(2, size=rows)
    angle = np.pi * (6 * radius + y)
    spirals = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    spirals += rng.normal(0, 0.02, spirals.shape)
    assert held_out_score(pf.MLPClassifier(), spirals, y) > accuracy


def test_noise_is_not_trained_for_longer(rng):
    X = rng.normal(size=(1_000, 10))
    model = pf.MLPClassifier().fit(X, X[:, 0] + rng.normal(size=1_000) > 0)
    assert model.n_iter_ == settings.automatic_epochs(1_000)


def test_jitter_at_a_high_rate_is_not_taken_for_a_stall(rng):
    X = rng.normal(size=(400, 100))
    assert held_out_score(pf.MLPRegressor(), X, X @ rng.normal(size=100)) > 0.85


def test_early_stopping_outlasts_a_slow_start(rng):
    Z = rng.normal(size=(4_000, 30))
    X, y = Z * np.geomspace(25, 1, 30), Z[:, -1] * Z[:, -2] > 0
    assert held_out_score(pf.MLPClassifier(early_stopping=True), X, y) > 0.75


def test_a_signal_in_the_last_components_is_found(rng):
    Z = rng.normal(size=(4_000, 30))
    X, y = Z * np.geomspace(25, 1, 30), Z[:, -1] + np.sin(2 * Z[:, -2])
    assert held_out_score(pf.MLPRegressor(), X, y) > 0.8


def test_tall_logistic_regression_reaches_its_minimum(rng, monkeypatch):
    monkeypatch.setattr(settings, "_LBFGS_CELLS", 0)
    Z = rng.normal(size=(4_000, 10))
    X = Z * np.geomspace(1, 0.003, 10) @ np.linalg.qr(rng.normal(size=(10, 10)))[0]
    assert held_out_score(pf.MLPClassifier(()), X, Z.sum(axis=1) > 0) > 0.98


@pytest.mark.parametrize("shuffle", [True, False])
def test_rows_stored_by_column_are_not_copied_whole(rng, monkeypatch, shuffle):
    monkeypatch.setattr(data, "_BYTES_IN_A_PIECE", 1 << 19)
    monkeypatch.setattr(data, "_RUNS_IN_A_PIECE", 64)
    X = rng.integers(256, size=(16_000, 500), dtype=np.uint8)
    if shuffle:
        X = X[X[:, 0].argsort()]
    y, by_column = X[:, 0] > 127, np.asfortranarray(X)
    model = pf.MLPClassifier((4,), max_iter=3, shuffle=shuffle)
    wanted = model.fit(X, y, 1 + X[:, 1] % 2).score(X, y)
    tracemalloc.start()
    model.fit(by_column, y, 1 + X[:, 1] % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert model.score(X, y) > max(0.9, wanted - 0.02)
