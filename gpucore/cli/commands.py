"""Run a parsed command, and turn what goes wrong into plain messages."""

import argparse
import math
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

import gpucore
from gpucore.analysis.study import answer
from gpucore.backends import BackendUnavailableError
from gpucore.cli.demo import demo
from gpucore.cli.loading import MATRICES, READING_OPTIONS, as_items, load
from gpucore.cli.messages import reword
from gpucore.cli.study import MOST_CELLS, SIDE_FILES, STUDY_OPTIONS, plan_on_sample, plan_study
from gpucore.exceptions import (
    ExcludedVariablesWarning,
    OutlierWarning,
    ParameterError,
    PreparationWarning,
    warn,
)
from gpucore.export.folder import check_folder
from gpucore.export.report import NO_PICTURES, can_draw
from gpucore.export.results import headline, result_files, write_files
from gpucore.export.study import study_files
from gpucore.io.frames import BackedFrame
from gpucore.plot.names import printable
from gpucore.values.clustering import Clustering

# Each command's estimator, what it clusters, and whether it has a profile over many scales.
_MODELS = {
    "modules": ("CoreModules", "variable", False),
    "cluster": ("CoreClustering", "variable", False),
    "multiscale": ("MultiscaleClustering", "item", True),
    "dendrogram": ("Multidendrogram", "item", True),
    "cast": ("CAST", "item", False),
}
# Most studies have these warnings, so their report lists them at its end and not at its top.
_ROUTINE = (ExcludedVariablesWarning, OutlierWarning, PreparationWarning)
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
    command: str, file: Path, folder: Path, options: dict[str, Any], warned: dict[str, type]
) -> None:
    reading, asked = (
        {name: options.pop(name) for name in names if name in options}
        for names in (READING_OPTIONS, STUDY_OPTIONS)
    )
    items, similarity = options.pop("items", "samples"), options.get("similarity")
    estimator, unit, has_profile = _MODELS[command]
    if unit == "variable":
        options["whole_forest"] = True  # for tree.graphml
    model = getattr(gpucore, estimator)(**options)
    inputs = [file, *(asked[name] for name in SIDE_FILES if name in asked)]
    for path in inputs:
        path.stat()  # a slip in a name shows before a large file is read
    check_folder(folder, result_files(unit, has_profile), *inputs)

    loaded = load(file, reading, similarity, MOST_CELLS if command == "modules" else math.inf)
    if unit == "item":
        loaded = as_items(loaded, items, similarity, needs_diagonal=command != "multiscale")
    data, notes, questions = loaded.data, list(loaded.notes), None
    fitting: dict[str, Any] = {}
    is_study = command == "modules" or bool(asked)
    if loaded.is_network or similarity in MATRICES:
        if is_study:
            raise ParameterError(f"{file}: a study needs samples, which a network or matrix lacks.")
        model.set_params(similarity="precomputed")
    say(*notes)
    if is_study:
        data, fitting, questions, planned = plan_study(loaded, asked, reading)
        if command == "cluster":
            del fitting["groups"], fitting["cohorts"]  # only its tests know of donors
        questions = questions._replace(normalize=options.get("normalize", "auto"))
        added = study_files(questions, has_families=command == "modules")
        check_folder(folder, result_files(unit, has_profile, added), *inputs)
        say(*planned)
        notes += planned

    scores = None
    if isinstance(data, BackedFrame):
        scores = pd.DataFrame(model.fit_transform(data.table, **fitting), data.index)
        data, _, sampled, planned = plan_on_sample(data, loaded, asked, reading)
        questions = sampled._replace(normalize=options.get("normalize", "auto"))
        say(*planned)
        notes += planned
    else:
        model.fit(data, **fitting)
    clustering = Clustering.of(model)
    prepared = [] if clustering.preparation is None else [str(clustering.preparation)]
    say(*prepared, headline(clustering))
    study, routine = None, []
    if questions is not None:
        study = answer(clustering, clustering.align(data), questions)._replace(scores=scores)
        for finding in study.samples.findings:
            say(finding)
        routine = [text for text, category in warned.items() if category in _ROUTINE]
    alarms = [text for text in warned if text not in routine]
    with _termination_as_interrupt():
        paths = write_files(model, data, folder, study, inputs, notes + routine, alarms)
    if not is_study and not can_draw():
        warn(NO_PICTURES)
    say(f"Wrote {', '.join(path.name for path in paths)} in {folder}.")


@contextmanager
def _plain_warnings(parser: argparse.ArgumentParser) -> Iterator[dict[str, type]]:
    """Print each warning once as it comes, and yield the text and category of those so far."""
    warned: dict[str, type] = {}

    def show(message: Warning | str, category: type, *details: object, **more: object) -> None:
        if (text := reword(message, parser)) not in warned:
            warned[text] = category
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
