import json
import os

import pytest

from gpucore.export.folder import MANIFEST, check_folder, replacing
from tests.export.names import snapshot


def write(folder, text, names=("a.tsv", "b.tsv"), source=None, then=None):
    with replacing(folder, {}, source) as new:
        for name in names:
            (new / name).write_text(text)
        if then:
            raise then


def test_a_run_replaces_its_own_files_alone(tmp_path):
    write(tmp_path, "first", ("a.tsv", "stale.tsv", "edited.tsv"))
    (tmp_path / "edited.tsv").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "second")
    files = snapshot(tmp_path)
    assert set(json.loads(files.pop(MANIFEST))["sha256"]) == {"a.tsv", "b.tsv"}
    assert files == {
        "a.tsv": b"second",
        "b.tsv": b"second",
        "edited.tsv": b"mine",
        "notes.txt": b"mine",
    }


@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failure_while_writing_changes_nothing(tmp_path, error):
    write(tmp_path, "first")
    before = snapshot(tmp_path)
    with pytest.raises(type(error)):
        write(tmp_path, "second", then=error)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("has_moved", [False, True])
@pytest.mark.parametrize("step", range(6))
def test_an_interruption_at_any_rename_is_undone(tmp_path, monkeypatch, step, has_moved):
    write(tmp_path, "first")
    before, rename, calls = snapshot(tmp_path), os.replace, iter(range(100))

    def interrupted(source, target):
        is_now = next(calls) == step
        if has_moved or not is_now:
            rename(source, target)
        if is_now:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "second", ("b.tsv", "c.tsv"))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("obstacle", ["edited", "foreign", "input", "link", "folder", "manifest"])
def test_any_other_file_in_the_way_stops_the_run(tmp_path, obstacle):
    write(tmp_path, "first")
    {
        "edited": lambda: (tmp_path / "a.tsv").write_text("mine"),
        "foreign": lambda: (tmp_path / "c.tsv").write_text("mine"),
        "input": lambda: None,
        "link": lambda: (tmp_path / "c.tsv").symlink_to(tmp_path / "absent"),
        "folder": (tmp_path / "c.tsv").mkdir,
        "manifest": lambda: (tmp_path / MANIFEST).write_text("[1]"),
    }[obstacle]()
    before, source = snapshot(tmp_path), tmp_path / "a.tsv" if obstacle == "input" else None
    with pytest.raises(FileExistsError, match="in the way"):
        write(tmp_path, "second", ("a.tsv", "c.tsv"), source)
    assert snapshot(tmp_path) == before


def test_an_earlier_result_that_is_now_the_input_is_kept(tmp_path):
    write(tmp_path, "first")
    write(tmp_path, "second", ["b.tsv"], source=tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "first"


def test_a_manifest_cannot_name_files_elsewhere(tmp_path):
    write(tmp_path, "same", ["a.tsv"])
    write(tmp_path / "out", "same", ["a.tsv"])
    manifest = tmp_path / "out" / MANIFEST
    manifest.write_text(manifest.read_text().replace("a.tsv", "../a.tsv"))
    write(tmp_path / "out", "second", ["b.tsv"])
    assert (tmp_path / "a.tsv").read_text() == "same"


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="file is not a folder"):
        check_folder(tmp_path / "file" / "below", ["a.tsv"])
