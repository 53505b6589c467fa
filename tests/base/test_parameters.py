import numpy as np
import pytest

from plainfit._base.parameters import check_bool, check_choice, check_int, check_real, make_rng


def test_numpy_values_become_python_ones():
    values = check_int("k", np.uint8(3)), check_real("C", np.float32(2)), check_bool("b", np.True_)
    assert [(type(value), value) for value in values] == [(int, 3), (float, 2), (bool, True)]


@pytest.mark.parametrize(
    ("check", "error", "message"),
    [
        (lambda: check_int("k", 2.0), TypeError, "k must be a whole number"),
        (lambda: check_int("k", True), TypeError, "whole number"),
        (lambda: check_int("k", 0), ValueError, "at least 1"),
        (lambda: check_int("k", 2**63), ValueError, "at most"),
        (lambda: check_real("C", "1"), TypeError, "C must be a number"),
        (lambda: check_real("C", np.nan), ValueError, "finite"),
        (lambda: check_real("C", 10**400), ValueError, "finite"),
        (lambda: check_real("C", 0, open_minimum=True), ValueError, "above 0"),
        (lambda: check_real("p", 1, 0, 1, open_maximum=True), ValueError, "below 1"),
        (lambda: check_choice("solver", np.ones(2), ["a", "b"]), ValueError, "one of 'a', 'b'"),
        (lambda: check_bool("whiten", "no"), TypeError, "True or False"),
        (lambda: make_rng(-1), ValueError, "random_state"),
    ],
)
def test_bad_settings_are_named(check, error, message):
    with pytest.raises(error, match=message):
        check()


@pytest.mark.parametrize("seeded", [int, np.random.default_rng, np.random.RandomState])
def test_every_kind_of_seed_repeats(seeded):
    assert make_rng(seeded(1)).random() == make_rng(seeded(1)).random()
    assert make_rng(seeded(1)).random() != make_rng(seeded(2)).random()
