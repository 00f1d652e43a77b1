"""Run the GPU tests, compute-sanitizer and the GPU benchmarks, within eight minutes.

It works from a bare checkout with the core dependencies, CuPy and pytest, and uses no network.
Logs and tables go to the folder given as the argument, or to `results`.
"""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpucore.backends import BackendUnavailableError, get_backend

ROOT = Path(__file__).resolve().parent.parent
CHECK_SECONDS, BENCHMARK_SECONDS = 230, 230

_PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
TESTS = {
    "tests-core": ["-k", "cuda", "tests/core", "tests/test_estimator.py", "tests/test_expected.py"],
    "tests-kernels": [
        *("-k", "cuda and not sanitizer and not nvrtc and not emulated"),
        *("tests/backends/test_interface.py", "tests/backends/cuda"),
    ],
}
_EVERY_KERNEL = [sys.executable, "-m", "tests.backends.cuda.workout", "--device"]


def main(out: Path) -> int:
    try:
        get_backend("cuda")
    except BackendUnavailableError as error:
        sys.exit(f"Nothing was run. {error}")
    if not (sanitizer := shutil.which("compute-sanitizer")):
        print("sanitizer: FAILED, because compute-sanitizer is not on PATH")
    out.mkdir(parents=True, exist_ok=True)
    checks = {name: _PYTEST + selection for name, selection in TESTS.items()}
    for tool in ("memcheck", "racecheck", "synccheck") if sanitizer else ():
        checks[tool] = [sanitizer, "--tool", tool, "--error-exitcode", "9", *_EVERY_KERNEL]
    with ThreadPoolExecutor(len(checks)) as pool:
        passed = list(pool.map(lambda name: _step(name, checks[name], CHECK_SECONDS, out), checks))
    # Alone, so that nothing disturbs the timings.
    benchmark = [sys.executable, "-u", "-m", "benchmarks", "gpu", "--out", str(out)]
    passed.append(_step("benchmarks", benchmark, BENCHMARK_SECONDS, out))
    return 0 if sanitizer and all(passed) else 1


def _step(name: str, command: list[str], seconds: int, out: Path) -> bool:
    log = out / f"{name}.log"
    with log.open("w") as file:
        limited = ["timeout", "--kill-after=5", str(seconds), *command]  # it stops children too
        status = subprocess.call(limited, cwd=ROOT, stdout=file, stderr=subprocess.STDOUT)
    verdict = {0: "passed", 124: f"FAILED, unfinished after {seconds} s"}.get(status, "FAILED")
    print(f"{name}: {verdict} ({log})", *log.read_text().splitlines()[-12:], sep="\n    ")
    return status == 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "results").resolve()))
