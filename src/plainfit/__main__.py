"""`python -m plainfit`."""

import sys

from plainfit.cli import main

if __name__ == "__main__":
    sys.exit(main())
