"""Running code in a new interpreter, for what cannot be tried in the test process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run_python(code, *args, check=True, timeout=120, **environment):
    """Run `code` and return the finished process. A variable given as None is unset."""
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]))
    variables = {**os.environ, "PYTHONPATH": path, **environment}
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)],
        env={name: value for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or process.returncode == 0, process.stderr
    return process
