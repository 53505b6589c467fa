import sys

import pytest

from plainfit._runtime import progress


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_a_bar_appears_only_for_long_work_on_a_terminal(
    monkeypatch, capsys, terminal, quiet_seconds, shown
):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with progress.Progress(10, "Fitting") as bar:
        bar.advance(4)
        bar.advance(6)
    output = capsys.readouterr()
    assert output.out == ""
    assert ("Fitting" in output.err and "4/10" in output.err) if shown else output.err == ""
