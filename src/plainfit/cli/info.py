"""`plainfit info`."""

from __future__ import annotations

import platform
from argparse import Namespace

import numpy as np

from plainfit import __version__
from plainfit._kernels import info
from plainfit.cli.output import fitted_facts, to_json
from plainfit.io.model_file import load


def run(args: Namespace) -> None:
    if args.model:
        model = load(args.model)
        last_step = model[-1] if hasattr(model, "steps") else model
        print(to_json(fitted_facts(last_step)) if args.json else model.summary())
        return
    facts = {
        "plainfit": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        **info(),
    }
    lines = [f"{name:<16}{value}" for name, value in facts.items() if value is not None]
    print(to_json(facts) if args.json else "\n".join(lines))
