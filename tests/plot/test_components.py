import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import plainfit as pf
from plainfit import plot

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table(rng):
    """Eight columns that nearly coincide, and so crowd a biplot."""
    values = rng.normal(size=(80, 1)) + 0.05 * rng.normal(size=(80, 8))
    return pd.DataFrame(values, columns=[f"Price {year}" for year in range(2000, 2008)])


def test_scree_shows_shares_their_total_the_cut_and_the_rest(ax, table):
    pca = pf.PCA(3).fit(table)
    plot.scree(pca, ax)
    *kept, rest = (bar.get_height() for bar in ax.patches)
    total, cut = ax.lines
    np.testing.assert_allclose(kept, pca.explained_variance_ratio_)
    np.testing.assert_allclose(total.get_ydata(), np.cumsum(kept))
    assert rest == pytest.approx(pca.variance_lost_)
    assert cut.get_xdata()[0] == 3.5


def test_scree_of_every_component_has_no_cut(ax, rng):
    assert len(plot.scree(pf.PCA().fit(rng.normal(size=(100, 70))), ax).lines) == 1


def test_loadings_show_the_heaviest_columns(ax, table):
    table = table * np.arange(1, 9)
    pca = pf.PCA(1).fit(table)
    plot.loadings(pca, n=3, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(table.columns[-3:])
    np.testing.assert_array_equal(ax.images[0].get_array(), pca.components_.T[-3:])


def test_biplot_labels_do_not_overlap(ax, table):
    pca = pf.PCA(2).fit(table)
    plot.biplot(pca, table, ax=ax).figure.draw_without_rendering()
    np.testing.assert_allclose(ax.collections[0].get_offsets(), pca.transform(table))
    boxes = [Text.get_window_extent(text) for text in ax.texts if text.get_text()]
    assert len(boxes) == 8
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_a_sampled_biplot_keeps_rare_classes(ax, rng):
    X = rng.normal(size=(50_000, 3))
    labels = ["_rare"] + ["common"] * 49_999
    plot.biplot(pf.PCA().fit(X), X, labels=labels, n=0, ax=ax)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [1, 4999]
    assert [text.get_text() for text in ax.get_legend().texts] == ["_rare", "common"]


def test_a_biplot_needs_two_components(ax, table):
    with pytest.raises(ValueError, match="two components"):
        plot.biplot(pf.PCA(1).fit(table), table, ax=ax)
