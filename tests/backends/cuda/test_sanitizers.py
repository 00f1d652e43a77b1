"""Every kernel runs clean under AddressSanitizer and UndefinedBehaviorSanitizer."""

import subprocess
import sys
from pathlib import Path

from gpucore.backends.cuda.sources import kernel_folder, signatures
from tests.emulator.kernels import sanitizer_environment


def test_every_kernel_stays_within_its_arrays():
    result = subprocess.run(
        [sys.executable, "-m", "tests.backends.cuda.workout"],
        cwd=Path(__file__).parents[3],
        env=sanitizer_environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    kernels = {name for path in kernel_folder().glob("*.cu") for name in signatures(path.stem)}
    assert set(result.stdout.split()) == kernels
