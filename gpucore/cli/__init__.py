"""The `gpucore` command."""

import sys
from collections.abc import Sequence

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Wrong usage raises SystemExit(2)."""
    try:
        # The libraries take a while to load, and Ctrl-C must be quiet then too.
        from gpucore.cli.commands import run
        from gpucore.cli.parser import build_parser

        return run(build_parser().parse_args(arguments))
    except KeyboardInterrupt:
        print("gpucore: interrupted.", file=sys.stderr)
        return _INTERRUPTED
