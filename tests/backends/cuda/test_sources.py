"""NVRTC compiles every kernel as CuPy would, and the launcher reads their parameters rightly."""

import re

import pytest

from benchmarks.compiler import compile_source, fused_figures, instructions_per_product
from gpucore.backends.cuda import sources
from gpucore.backends.cuda.sources import kernel_folder, signatures, source

STEMS = sorted(path.stem for path in kernel_folder().glob("*.cu"))
ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)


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
    compiled = compile_source(code, architecture)
    log, ptx, _ = compiled
    assert set(compiled.local_bytes) >= set(signatures(stem))
    assert [name for name, size in compiled.local_bytes.items() if size] == []
    assert "warning" not in log
    assert ("mma.sync" in ptx) == (stem in ("fused", "gram"))
    # The assembler may fuse a multiply and an add only if they name no rounding mode.
    assert not re.search(r"\s(fma\.rn|mul|add|sub)\.f64", ptx)


def test_nvrtc_makes_a_slim_fused_kernel():
    assert 1 < fused_figures(100, 90)[0] <= 4.5


def test_instructions_are_counted_along_the_path_without_survivors():
    lines = ["S2R", "@P0 EXIT", ".L_x_1", "LDG", "HMMA", "HMMA", "@P0 BRA `(.L_x_1)", "FSETP"]
    assert instructions_per_product([*lines, "@P0 EXIT", "STG", "EXIT"], 3) == (4 + 3 * 4) / 6
    for other in ([*lines, "BRA `(.L_x_1)"], [*lines, "@P0 EXIT", "HMMA"]):
        with pytest.raises(SystemExit, match="Verification failed"):
            instructions_per_product(other, 3)


@pytest.mark.parametrize("stem", STEMS)
def test_headers_are_joined_and_every_kernel_is_found(stem):
    assert "#include" not in source(stem)
    assert len(signatures(stem)) == source(stem).count("__global__") > 0


def test_an_installed_package_uses_its_own_kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "__file__", str(tmp_path / "gpucore/backends/cuda/sources.py"))
    assert kernel_folder() == tmp_path / "kernels"
    (tmp_path / "gpucore" / "kernels").mkdir(parents=True)
    assert kernel_folder() == tmp_path / "gpucore" / "kernels"
