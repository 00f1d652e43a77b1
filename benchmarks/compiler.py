"""Compile kernels without a GPU, and count the machine instructions of the fused screen."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.timing import verify
from gpucore.backends.cuda.screen import STEP
from gpucore.backends.cuda.sources import OPTIONS, source

_USAGE = re.compile(r"properties for (\w+)\n.*?(\d+) bytes stack frame, (\d+) bytes spill stores")
_INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;|^(\.L_\w+):", re.MULTILINE)


class Compiled(NamedTuple):
    """What NVRTC makes of a source."""

    log: str
    ptx: str
    cubin: bytes

    @property
    def local_bytes(self) -> dict[str, int]:
        """Each kernel's bytes of stack and of spilled registers."""
        return {name: int(stack) + int(spills) for name, stack, spills in _USAGE.findall(self.log)}


def compile_source(code: str, architecture: int) -> Compiled:
    """Compile with the options that CuPy would use. `RawModule` would ask for a device first."""
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy.cuda import nvrtc

    options = assemble_cupy_compiler_options(OPTIONS)
    options += ("-ftz=true", "--device-as-default-execution-space", f"-arch=sm_{architecture}")
    program = nvrtc.createProgram(code, "kernels.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, "--ptxas-options=-v"])
        ptx = nvrtc.getPTX(program).decode()
        return Compiled(nvrtc.getProgramLog(program), ptx, nvrtc.getCUBIN(program))
    except nvrtc.NVRTCError as error:
        raise RuntimeError(nvrtc.getProgramLog(program)) from error
    finally:
        nvrtc.destroyProgram(program)


def disassemble(cubin: bytes, kernel: str) -> list[str]:
    """Return a kernel's instructions, and the labels between them, in order."""
    from cuda.pathfinder import find_nvidia_binary_utility

    with TemporaryDirectory() as folder:
        path = Path(folder, "kernels.cubin")
        path.write_bytes(cubin + b"\0")  # CuPy drops a last byte, as if it ended a string
        command = [find_nvidia_binary_utility("nvdisasm"), "--print-code", path]
        listing = subprocess.check_output(command, text=True)
    code = listing.partition(f"\n.text.{kernel}:")[2].partition("\n.text.")[0]
    return [instruction or label for instruction, label in _INSTRUCTION.findall(code)]


def instructions_per_product(lines: list[str], n_steps: int) -> float:
    """Count what a warp without survivors issues for each HMMA, or a little more.

    That is all that precedes the loop over steps, the loop `n_steps` times, and what follows it up
    to the exit. The shape of the code is checked, so that another shape cannot be miscounted.
    """
    products = [k for k, line in enumerate(lines) if "HMMA" in line]
    jumps = [k for k, line in enumerate(lines) if re.search(r"\b(BRA|BRX|CALL|EXIT|RET)\b", line)]
    targets = {k: lines.index(to[0]) for k in jumps if (to := re.search(r"\.L_\w+", lines[k]))}
    end, leave = [k for k in jumps if k > products[0]][:2]
    start = targets.get(end, end)
    verify(start < products[0] and products[-1] < end, "one loop holds all products")
    verify("EXIT" in lines[leave], "a warp can leave straight after the loop")
    earlier = [k for k in jumps if k < end]
    verify(all("EXIT" in lines[k] or k < targets[k] <= start for k in earlier), "no other loop")

    def count(part: list[str]) -> int:
        return sum(not line.startswith(".L_") for line in part)

    issued = count(lines[: leave + 1]) + (n_steps - 1) * count(lines[start : end + 1])
    return issued / (n_steps * len(products))


def fused_figures(n_samples: int, architecture: int) -> tuple[float, int]:
    """Return the fused kernel's instructions for each HMMA, and the bytes that it spills."""
    compiled = compile_source(source("fused"), architecture)
    lines = disassemble(compiled.cubin, "screen_fused")
    ratio = instructions_per_product(lines, -(-n_samples // STEP))
    return ratio, compiled.local_bytes["screen_fused"]
