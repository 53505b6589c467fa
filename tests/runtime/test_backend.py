import os
import shutil
from pathlib import Path

import pytest
from fresh_python import run_python

import plainfit as pf

SHOW = "import plainfit as pf; pf.info(); print(pf.info()['backend'], pf.info()['fallback_reason'])"


def test_the_tests_run_on_the_backend_that_was_asked_for():
    info = pf.info()
    assert info["backend"] == (os.environ.get("PLAINFIT_BACKEND") or "native"), info
    if info["backend"] == "native" and os.environ.get("PLAINFIT_ISA"):
        assert info["isa"] == os.environ["PLAINFIT_ISA"]


@pytest.mark.parametrize("variable", ["PLAINFIT_BACKEND", "PLAINFIT_ISA"])
def test_an_unknown_choice_raises(variable):
    process = run_python(SHOW, check=False, **{variable: "quantum"})
    assert f"ValueError: {variable} is 'quantum'" in process.stderr


@pytest.fixture(scope="module")
def uncompiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uncompiled")
    binaries = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(pf.__file__).parent, folder / "plainfit", ignore=binaries)
    (folder / "plainfit/_kernels/native/build-failure.txt").write_text("no cc")
    return {"PYTHONPATH": str(folder), "PLAINFIT_ISA": None}


def test_without_kernels_first_use_warns_once_and_says_why(uncompiled):
    process = run_python(SHOW, PLAINFIT_BACKEND=None, PYTHONWARNINGS="always", **uncompiled)
    assert process.stdout.startswith("numpy compiling failed")
    assert process.stderr.count("no cc") == 1


def test_without_kernels_a_named_backend_loads_or_raises(uncompiled):
    assert run_python(SHOW, PLAINFIT_BACKEND="numpy", **uncompiled).stderr == ""
    process = run_python(SHOW, check=False, PLAINFIT_BACKEND="native", **uncompiled)
    assert "ImportError: The native backend was asked for" in process.stderr
