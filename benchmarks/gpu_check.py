"""Check gpucore on a GPU: time the goals, run the tests and compute-sanitizer, compare back ends.

It works from a bare checkout with the core dependencies, CuPy and pytest, and uses no network.
Every result is written as it ends, and whatever fails or cannot run costs only itself.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.gpu import Bench
from gpucore.backends.cuda.sources import kernel_names
from tests import bare_machine

ROOT = Path(__file__).resolve().parent.parent
PARTS = ("goals", "tests", "sanitizers", "comparisons")
TOOLS = ("memcheck", "racecheck", "synccheck")

_GRACE = 10  # seconds in which an interrupted command can still report
_MOST_WORKERS = 6


def main(argv: list[str] | None = None) -> int:
    began, options = time.monotonic(), _parse(argv)
    deadline, out = began + options.seconds - _GRACE, options.out.resolve()
    parts = [part for part in PARTS if part in options.parts or not options.parts]
    if options.rehearse:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # so that every process takes the simulated device
    bench = Bench(out, options.rehearse, options.rehearse, deadline)
    if "cuda" not in bench.backends:
        bench.worker.stop()
        sys.exit("Nothing was run, because the cuda back end does not start.")
    if options.rehearse:
        print("This is a rehearsal on a simulated device. Its times say nothing about a GPU.")
    out.mkdir(parents=True, exist_ok=True)

    passed = {"goals": bench.run("goals")} if "goals" in parts else {}
    bench.worker.stop()
    # These run side by side, and leave the timed parts the machine and a share of the time.
    seconds = (deadline - time.monotonic()) * (0.6 if "comparisons" in parts else 1)
    passed |= _run_commands(_commands(parts, options.rehearse), seconds, out)
    if "comparisons" in parts:
        passed["comparisons"] = bench.run("comparisons")
    skipped = {part: bench.skipped(part) for part in ("goals", "comparisons")}
    if "tests" in parts:
        skipped["tests"] = _skipped_tests((out / "tests.log").read_text())
    print("\nVerdict")
    for name, has_passed in passed.items():
        print(_verdict(name, has_passed, skipped.get(name, [])))
    return 0 if all(passed.values()) else 1


def sanitizer_command(tool: str) -> list[str]:
    """Return the prefix that runs a program under one of compute-sanitizer's tools."""
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    if tool == "memcheck":  # libraries probe for features with calls that may fail
        return [*command, "--report-api-errors", "no"]
    # CuPy's own scans order their shared memory by shuffles alone, which these tools report.
    for name in kernel_names():
        command += ["--kernel-name", f"kne={name}"]
    return command


def _verdict(name: str, has_passed: bool, skipped: list[str]) -> str:
    line = f"{name}: {'passed' if has_passed else 'FAILED'}"
    return "\n    ".join([f"{line}, but INCOMPLETE", *skipped]) if skipped else line


def _skipped_tests(log: str) -> list[str]:
    """Count the skipped tests in pytest's summary, by reason."""
    counts: Counter[str] = Counter()
    for count, reason in re.findall(r"^SKIPPED \[(\d+)\] \S+ (.*)", log, re.MULTILINE):
        counts[reason] += int(count)
    del counts[bare_machine.REASON]
    return [f"{count} skipped: {reason}" for reason, count in counts.items()]


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--out", type=Path, default=Path("results"), help="default: results")
    parser.add_argument("--seconds", type=float, default=560, help="for it all; default: 560")
    parser.add_argument("--rehearse", action="store_true", help="simulated, at small sizes")
    options = parser.parse_args(argv)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    return options


def _commands(parts: list[str], rehearse: bool) -> dict[str, list[str]]:
    commands = {}
    if "tests" in parts:
        workers = 0 if rehearse else min(_MOST_WORKERS, (os.cpu_count() or 1) // 2)
        commands["tests"] = [
            *(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short"),
            *(("-n", str(workers)) if find_spec("xdist") else ()),
            *("--continue-on-collection-errors", "-p", bare_machine.__name__, "-m", "device"),
            *(("-k", "test_races or test_yeast") if rehearse else ()),
        ]
    if "sanitizers" in parts:
        workout = [sys.executable, "-m", "tests.backends.cuda.workout"]
        if rehearse:
            return commands | {"sanitizers": workout}
        commands |= {tool: [*sanitizer_command(tool), *workout] for tool in TOOLS}
    return commands


def _run_commands(commands: dict[str, list[str]], seconds: float, out: Path) -> dict[str, bool]:
    logs = {name: out / ("tests.log" if name == "tests" else "sanitizers.log") for name in commands}
    for log in logs.values():
        log.write_text("")
    with ThreadPoolExecutor(len(TOOLS) + 1) as pool:
        run = partial(_run_command, max(round(seconds), 1))
        passed = pool.map(run, commands, commands.values(), logs.values())
        return dict(zip(commands, passed, strict=True))


def _run_command(seconds: int, name: str, command: list[str], log: Path) -> bool:
    if shutil.which(command[0]):
        # After an interrupt, pytest still prints the failures so far. `timeout` stops children too.
        limited = ["timeout", "--signal=INT", f"--kill-after={_GRACE}", str(seconds), *command]
        result = subprocess.run(
            limited, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
        status, output = result.returncode, result.stdout
    else:
        status, output = 1, f"{command[0]} is not on PATH."
    verdict = {0: "passed", 124: f"FAILED, unfinished after {seconds} s"}.get(status, "FAILED")
    with log.open("a") as file:
        file.write(f"== {name}: {verdict}\n{output}\n")
    ending = [line[:160] for line in output.splitlines()[-8:]]
    print("\n    ".join([f"{name}: {verdict} ({log})", *ending]), flush=True)
    return status == 0


if __name__ == "__main__":
    sys.exit(main())
