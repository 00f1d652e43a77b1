"""NVRTC compiles every kernel as CuPy would, and the launcher reads their parameters rightly."""

import re

import pytest

from gpucore.backends.cuda import sources
from gpucore.backends.cuda.sources import OPTIONS, kernel_folder, signatures, source

STEMS = sorted(path.stem for path in kernel_folder().glob("*.cu"))
ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)


def compile_with_nvrtc(code, architecture):
    """Return the compiler's log and PTX. `RawModule` would ask for a device first."""
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy.cuda import nvrtc

    options = assemble_cupy_compiler_options(OPTIONS)
    options += ("-ftz=true", "--device-as-default-execution-space", f"-arch=sm_{architecture}")
    program = nvrtc.createProgram(code, "kernels.cu", [], [])
    try:
        try:
            nvrtc.compileProgram(program, [*options, "--ptxas-options=-v"])
        except nvrtc.NVRTCError:
            pytest.fail(nvrtc.getProgramLog(program))
        return nvrtc.getProgramLog(program), nvrtc.getPTX(program).decode()
    finally:
        nvrtc.destroyProgram(program)


def layout_checks(stem):
    """Assert in CUDA that each struct argument is laid out as the launcher packs it."""
    for name, parameters in signatures(stem).items():
        sizes = ", ".join(str(8 if each.is_pointer else each.dtype.itemsize) for each in parameters)
        yield f'static_assert(Sizes<{sizes}>::fit({name}), "{name}");'


SIZES = """
template <int... sizes> struct Sizes {
    template <class... T> static constexpr bool fit(void (*)(T...)) {
        return ((sizeof(T) == sizes) && ...);
    }
};
"""


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("stem", STEMS)
def test_nvrtc_compiles_every_kernel_without_spills(stem, architecture):
    code = "\n".join([source(stem), SIZES, *layout_checks(stem)])
    log, ptx = compile_with_nvrtc(code, architecture)
    usage = re.findall(
        r"properties for (\w+)\n.*?(\d+) bytes stack frame, (\d+) bytes spill stores", log
    )
    assert {name for name, _, _ in usage} >= set(signatures(stem))
    assert [each for each in usage if each[1:] != ("0", "0")] == []
    assert "warning" not in log
    assert ("mma.sync" in ptx) == (stem == "fused")
    # The assembler may fuse a multiply and an add only if they name no rounding mode.
    assert not re.search(r"\b(fma\.rn|mul|add|sub)\.f64", ptx)


@pytest.mark.parametrize("stem", STEMS)
def test_headers_are_joined_and_every_kernel_is_found(stem):
    assert "#include" not in source(stem)
    assert len(signatures(stem)) == source(stem).count("__global__") > 0


def test_an_installed_package_uses_its_own_kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "__file__", str(tmp_path / "gpucore/backends/cuda/sources.py"))
    assert kernel_folder() == tmp_path / "kernels"
    (tmp_path / "gpucore" / "kernels").mkdir(parents=True)
    assert kernel_folder() == tmp_path / "gpucore" / "kernels"
