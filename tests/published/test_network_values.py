"""The Stanford class's 400-25-10 network, and MNIST."""

import tracemalloc

import numpy as np
import pytest

import plainfit as pf


@pytest.fixture(scope="module")
def ex4(data_dir):
    with np.load(data_dir / "mlclass" / "ex4data1_rebuilt.npz") as arrays:
        return arrays["X"], arrays["y"].ravel()


def test_the_given_weights_reproduce_the_costs_and_accuracy(data_dir, ex4):
    with np.load(data_dir / "mlclass" / "ex4weights.npz") as arrays:
        thetas = arrays["Theta1"], arrays["Theta2"]
    model = pf.MLPClassifier.from_weights(
        [theta[:, 1:].T for theta in thetas],
        [theta[:, 0] for theta in thetas],
        classes=range(1, 11),
        activation="logistic",
        output="logistic",
    )
    costs = [model.loss(*ex4, alpha=alpha) for alpha in (0, 1, 3)]
    assert costs == pytest.approx([0.287629, 0.383770, 0.576051], abs=6e-7)
    assert model.score(*ex4) == 0.9752


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"solver": "sgd"}, {"solver": "lbfgs", "alpha": 1, "max_iter": 100, "tol": None}],
)
def test_the_same_network_is_learnt_from_scratch(ex4, settings):
    model = pf.MLPClassifier((25,), activation="logistic", output="logistic", **settings)
    assert model.fit(*ex4).score(*ex4) >= 0.975


@pytest.mark.slow
def test_raw_pixels_are_learnt_without_being_converted_whole(mnist):
    tracemalloc.start()
    model = pf.MLPClassifier().fit(mnist.x_train, mnist.y_train)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert model.score(mnist.x_test, mnist.y_test) >= 0.98
    assert peak < mnist.x_train.nbytes / 3


@pytest.mark.slow
def test_the_digit_recogniser(mnist, tmp_path):
    model = pf.make_pipeline(pf.PCA(0.95), pf.MLPClassifier()).fit(mnist.x_train, mnist.y_train)
    pf.save(model, tmp_path / "digits.plainfit")
    model = pf.load(tmp_path / "digits.plainfit")
    predicted = model.predict(mnist.x_test)
    assert np.mean(predicted == mnist.y_test) >= 0.978
    assert [model.predict_one(image) for image in mnist.x_test[:50]] == predicted[:50].tolist()
