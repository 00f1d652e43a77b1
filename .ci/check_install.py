"""Install from a wheel and from a git URL, outside the checkout, and use the package there."""

import re
import subprocess
import sys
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


def run(*command: object, cwd: Path) -> str:
    return subprocess.check_output([str(part) for part in command], cwd=cwd, text=True)


def check_contents(wheel: Path) -> None:
    """Setuptools silently leaves out packages and data that pyproject.toml does not list."""
    sources = run("git", "ls-files", "gpucore", "kernels", cwd=ROOT).split()
    expected = {re.sub("^kernels/", "gpucore/kernels/", name) for name in sources}
    found = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    if found != expected:
        sys.exit(f"The wheel lacks {expected - found or 'nothing'}, and adds {found - expected}.")


def check_use(folder: Path) -> None:
    """Run the README's example and the command, with the core dependencies alone."""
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
    for origin in (wheel, f"git+{ROOT.as_uri()}"):
        run(*pip, "install", "--no-compile", origin, cwd=folder)
        check_use(folder)
        run(*pip, "uninstall", "-y", "gpucore", cwd=folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
