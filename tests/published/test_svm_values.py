"""The spam classifier of the Stanford machine learning class."""

import numpy as np
import pytest

import plainfit as pf


def test_the_spam_exercise(data_dir):
    folder = data_dir / "mlclass"
    with np.load(folder / "spamTrain.npz") as train, np.load(folder / "spamTest.npz") as test:
        X, y, X_test, y_test = train["X"], train["y"].ravel(), test["Xtest"], test["ytest"].ravel()
    words = np.array((folder / "vocab.txt").read_text(encoding="utf-8").split()[1::2])

    model = pf.LinearSVC(0.1, loss="hinge").fit(X, y)

    assert model.score(X, y) == pytest.approx(0.99825)
    assert model.score(X_test, y_test) == pytest.approx(0.989)
    top = words[np.argsort(-model.coef_[0])[:5]]
    assert top.tolist() == ["our", "click", "remov", "guarante", "visit"]
