"""Install from a wheel and from a git URL, outside the checkout, and use the package there.

Every dependency gets the lowest version that pyproject.toml allows.
"""

import re
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIND_KERNELS = """
import sys, gpucore
from gpucore.backends.cuda.sources import kernel_folder
assert gpucore.__file__.startswith(sys.prefix), gpucore.__file__
assert str(kernel_folder()).startswith(sys.prefix), kernel_folder()
print(*sorted(path.name for path in kernel_folder().glob("*.cu*")))
"""
USE_FILES = """
import anndata, gpucore, pandas
table = pandas.DataFrame([[1.0, 2.0], [4.0, 3.0], [5.0, 9.0]], list("xyz"), list("ab"))
anndata.AnnData(table).write_h5ad("table.h5ad")
table.to_parquet("table.parquet")
table.to_excel("table.xlsx")
for suffix in ("h5ad", "parquet", "xlsx"):
    found = gpucore.read_table(f"table.{suffix}", variables="columns")
    assert found.values.tolist() == table.values.tolist(), suffix
"""


def run(*command: object, cwd: Path) -> str:
    return subprocess.check_output([str(part) for part in command], cwd=cwd, text=True)


def lowest_versions() -> list[str]:
    """Pin the core dependencies and those of the `io` extra to their lower bounds."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["io"]
    return [requirement.replace(">=", "==") for requirement in requirements]


def check_contents(wheel: Path) -> None:
    """Setuptools silently leaves out packages and data that pyproject.toml does not list."""
    sources = run("git", "ls-files", "gpucore", "kernels", cwd=ROOT).split()
    expected = {re.sub("^kernels/", "gpucore/kernels/", name) for name in sources}
    found = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    if found != expected:
        sys.exit(f"The wheel lacks {expected - found or 'nothing'}, and adds {found - expected}.")


def check_use(folder: Path) -> None:
    """Run the README's example and the command."""
    python = folder / "venv/bin/python"
    example = re.search("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    print(run(python, "-c", example, cwd=folder))
    print(run(folder / "venv/bin/gpucore", "--version", cwd=folder))
    kernels = sorted(path.name for path in (ROOT / "kernels").iterdir())
    if run(python, "-c", FIND_KERNELS, cwd=folder).split() != kernels:
        sys.exit("The installed package does not find all of its kernels.")


def main(folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    pip = (folder / "venv/bin/pip", "-q")
    run("git", "clone", "-q", ROOT, "source", cwd=folder)
    run(*pip, "wheel", "--no-deps", "./source", cwd=folder)
    (wheel,) = folder.glob("gpucore-*.whl")
    check_contents(wheel)
    (folder / "lowest.txt").write_text("\n".join(lowest_versions()))
    install = (*pip, "install", "--no-compile", "--constraint", "lowest.txt")

    run(*install, wheel, cwd=folder)  # the core dependencies alone
    check_use(folder)
    run(*pip, "uninstall", "-y", "gpucore", cwd=folder)

    run(*install, f"git+{ROOT.as_uri()}", "--requirement", "lowest.txt", cwd=folder)
    check_use(folder)
    run(folder / "venv/bin/python", "-c", USE_FILES, cwd=folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
