import numpy as np
import pytest

import plainfit as pf
from plainfit import plot
from plainfit.spam.samples import sample_mail

pytestmark = pytest.mark.filterwarnings("error")


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_confusion_matrix_has_true_classes_down_the_side(ax):
    plot.confusion_matrix(["$a$", "$a$", "$a$", "b"], ["$a$", "b", "b", "b"], ax=ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}
    assert texts(ax.get_yticklabels()) == [r"\$a\$", "b"]
    assert ax.get_title("left") == "50.0% of 4 rows are right"


def test_many_classes_are_not_crowded(ax):
    plot.confusion_matrix(np.arange(200), np.arange(200), ax=ax)
    assert not ax.texts
    assert len(ax.get_xticks()) <= 20


def test_top_words(ax):
    spam_filter = pf.SpamFilter().fit(*sample_mail())
    plot.top_words(spam_filter, n=5, ax=ax)
    words, weights = zip(*spam_filter.top_words(5).spam, strict=True)
    assert texts(ax.get_yticklabels()) == [word.replace("$", r"\$") for word in words]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], weights)


def test_reconstructions_lie_below_their_originals(ax, digits):
    X = digits[0]
    pca = pf.PCA(5).fit(X)
    sheet = plot.reconstructions(pca, X, n=3, ax=ax).images[0].get_array()
    np.testing.assert_array_equal(sheet[:8, -8:].ravel(), X[2])
    rebuilt = pca.inverse_transform(pca.transform(X[:3]))
    np.testing.assert_allclose(sheet[-8:, -8:].ravel(), rebuilt[2])


def test_misread_shows_only_mistakes(ax):
    images = np.arange(24).reshape(4, 6)
    plot.misread(images, [1, 2, 3, 4], [1, 7, 3, 9], shape=(2, 3), ax=ax)
    assert texts(ax.texts) == ["2 → 7", "4 → 9"]
    np.testing.assert_array_equal(ax.images[0].get_array()[:2, :3].ravel(), images[1])


def test_no_mistakes_is_said_in_the_title(ax):
    title = plot.misread(np.ones((2, 4)), [1, 2], [1, 2], ax=ax).get_title("left")
    assert title == "Misread: 0 of 2 images"


def test_rows_that_are_not_square_need_a_shape(ax):
    with pytest.raises(ValueError, match="shape="):
        plot.misread(np.ones((1, 6)), [1], [2], ax=ax)


@pytest.mark.parametrize("reduced", [False, True])
def test_hidden_units_are_drawn_on_the_pixels(ax, digits, reduced):
    network = pf.MLPClassifier((1,), max_iter=3, tol=None)
    model = (pf.make_pipeline(pf.PCA(10), network) if reduced else network).fit(*digits)
    weights = network.coefs_[0].T * network.input_scale_
    weights = weights @ model[0].components_ if reduced else weights
    drawn = plot.hidden_units(model, ax=ax).images[0].get_array().ravel()
    assert np.corrcoef(drawn, weights[0])[0, 1] == pytest.approx(1)
