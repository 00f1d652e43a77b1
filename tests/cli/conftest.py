from typing import NamedTuple

import pytest

from gpucore.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder; text is split at spaces, and a path is one argument."""
    monkeypatch.chdir(tmp_path)

    def call(*parts):
        words = [w for part in parts for w in (part.split() if type(part) is str else [str(part)])]
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return call


@pytest.fixture
def undrawn(monkeypatch):
    """Spare the time of the pictures, where a test is about something else."""
    monkeypatch.setattr("gpucore.export.figures._png", lambda height, draw: "")
