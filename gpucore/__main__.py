"""`python -m gpucore` is the `gpucore` command."""

import sys

from gpucore.cli import main

if __name__ == "__main__":
    sys.exit(main())
