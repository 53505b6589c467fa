"""Text in a Dask bag gives what the same text gives in memory."""

import dask.bag
import numpy as np
import pytest

import plainfit as pf
from plainfit.spam.samples import sample_mail

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]

MESSAGES, LABELS = sample_mail()


def uneven_bag(items):
    empty = dask.bag.from_sequence([0]).filter(bool)
    parts = [dask.bag.from_sequence(items[:5], 5), empty, dask.bag.from_sequence(items[5:], 4)]
    return dask.bag.concat(parts)


def test_vectorizer():
    texts = list(map(pf.mail_text, MESSAGES))
    local, spread = (pf.PresenceVectorizer(max_features=50, min_df=2) for _ in range(2))
    wanted, rows = local.fit_transform(texts), spread.fit_transform(uneven_bag(texts))
    assert spread.vocabulary_ == local.vocabulary_
    spread.fit(["fitted again"] * 2)
    assert (rows.compute() != wanted).nnz == 0


def test_spam_filter():
    bag = uneven_bag(MESSAGES)
    local, spread = pf.SpamFilter().fit(MESSAGES, LABELS), pf.SpamFilter()
    spread.fit(bag, uneven_bag(LABELS))
    np.testing.assert_array_equal(spread.weights_, local.weights_)
    for method in "predict", "predict_proba", "decision_function":
        lazy = getattr(spread, method)(bag)
        np.testing.assert_array_equal(lazy.compute(), getattr(local, method)(MESSAGES))


def test_a_bad_document_reaches_the_user():
    with pytest.raises(TypeError, match="must be str or bytes"):
        pf.PresenceVectorizer().fit(dask.bag.from_sequence(["fine", 3.5]))
