"""`python -m spinir` is the `spinir` command."""

import sys

from spinir.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
