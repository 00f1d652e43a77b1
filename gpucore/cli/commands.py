"""Run a parsed command, and turn what goes wrong into plain messages."""

import argparse
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import gpucore
from gpucore.backends import BackendUnavailableError
from gpucore.cli.demo import demo
from gpucore.cli.loading import MATRICES, READING_OPTIONS, as_items, load
from gpucore.cli.messages import reword
from gpucore.exceptions import warn
from gpucore.export.folder import check_folder
from gpucore.export.report import NO_PICTURES, can_draw
from gpucore.export.results import headline, result_files, write_results
from gpucore.plot.names import printable

# Each command's estimator, and the files that it will write.
_MODELS = {
    "cluster": ("CoreClustering", result_files("variable", has_profile=False)),
    "multiscale": ("MultiscaleClustering", result_files("item", has_profile=True)),
    "dendrogram": ("Multidendrogram", result_files("item", has_profile=True)),
    "cast": ("CAST", result_files("item", has_profile=False)),
}
_FAILURES = (ValueError, OSError, MemoryError, ImportError, BackendUnavailableError)


def run(arguments: argparse.Namespace) -> int:
    """Return the exit status: 0, or 1 after an error message."""
    options = dict(vars(arguments))
    command, parser = options.pop("command"), options.pop("parser")
    try:
        with _plain_warnings(parser) as warned:
            if command == "doctor":
                return 0 if gpucore.doctor() else 1
            if command == "demo":
                for line in demo():
                    say(line)
            else:
                _cluster(command, options.pop("file"), options.pop("out"), options, warned)
    except _FAILURES as error:
        say(f"gpucore: error: {reword(error, parser) or 'out of memory.'}", stream=sys.stderr)
        return 1
    return 0


def say(*lines: str, stream: TextIO | None = None) -> None:
    """Print lines in which no name can steer the terminal, or fail in its encoding."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = "\n".join(map(printable, lines))
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _cluster(
    command: str, file: Path, folder: Path, options: dict[str, Any], warned: list[str]
) -> None:
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    items, similarity = options.pop("items", "samples"), options.get("similarity")
    if command == "cluster":
        options["whole_forest"] = True  # for tree.graphml
    estimator, files = _MODELS[command]
    model = getattr(gpucore, estimator)(**options)
    check_folder(folder, files, file)

    loaded = load(file, reading, similarity)
    if command != "cluster":
        loaded = as_items(loaded, items, similarity, needs_diagonal=command != "multiscale")
    if loaded.is_network or similarity in MATRICES:
        model.set_params(similarity="precomputed")
    say(*loaded.notes)
    say(headline(model.fit(loaded.data)))
    with _termination_as_interrupt():
        paths = write_results(
            model, loaded.data, folder, source=file, notes=loaded.notes, warnings=warned
        )
    if not can_draw():
        warn(NO_PICTURES)
    say(f"Wrote {', '.join(path.name for path in paths)} in {folder}.")


@contextmanager
def _plain_warnings(parser: argparse.ArgumentParser) -> Iterator[list[str]]:
    """Print each warning once as it comes, and yield the list of those so far."""
    warned: list[str] = []

    def show(message: Warning | str, *details: object, **more: object) -> None:
        if (text := reword(message, parser)) not in warned:
            warned.append(text)
            say(f"gpucore: warning: {text}", stream=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", FutureWarning)  # those address programmers
        warnings.showwarning = show
        yield warned


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let a job scheduler's SIGTERM unwind the writing, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
