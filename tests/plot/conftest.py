import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that are drawn when the test ends, so that faults found only in drawing fail it."""
    figure = Figure(dpi=40)
    yield figure.add_subplot()
    figure.draw_without_rendering()
