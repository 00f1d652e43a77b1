"""When nothing is found, say why, and name a step that works."""

from gpucore.backends.interface import Correlation
from gpucore.core.clusters import forest_clusters
from gpucore.core.forest import source_forest
from gpucore.core.nearest import highest_level, largest_size
from gpucore.core.significance import Cause, Tested, significant
from gpucore.core.source import Source
from gpucore.core.thresholds import resolve_level
from gpucore.data.measures.overlap import resolve_overlap
from gpucore.runtime.messages import Message, Parameter, Wording
from gpucore.values.graphs import Edges, Graph

FEW_SAMPLES = 15  # below this, their number is the likeliest reason for an empty result

_FAULTS = {
    Cause.DEPTH: Message(
        "they follow the sequencing depth (the total) of each sample. ",
        Parameter("normalize", "counts"),
        " takes that out first.",
    ),
    Cause.REPEATS: Message(
        "some samples repeat others, exactly or nearly, and count once. Keep one of each, or "
        "their mean."
    ),
    Cause.GROUPS: Message(
        "they hold neither within the groups of repeated samples, nor among the means of so few "
        "groups. Add donors."
    ),
    Cause.SERIAL: Message(
        "of serial dependence: each sample resembles the one before, so unrelated variables drift "
        "together. Cluster the changes from one sample to the next",
        Wording(", such as X.diff() or numpy.diff(X, axis=0).", "."),
    ),
    Cause.SPREAD: Message(
        "a few samples vary far more than the others, and decide every correlation. Drop those "
        "samples, or scale all samples to the same spread."
    ),
}


def no_cluster_message(
    source: Source,
    forest: Edges | None,
    method: str,
    size: int,
    level: float,
    tested: Tested | None = None,
) -> Message:
    """Word an empty result. `forest` is from `find_clusters`, and `tested` from the test if any."""
    if isinstance(graph := source.weights, Graph):  # edges outside the forest change nothing below
        forest = source.backend.strongest([source.backend.subgraphs.edges(graph)], graph.n_edges)
    elif forest is None or (method != "standard" and not (tested and len(tested.dropped))):
        forest = source_forest(source)
    highest = highest_level(forest, source.n_nodes, method, size)
    if tested is None:
        return Message(_missed(source, forest, method, size, level, highest), _gaps(source))
    if len(tested.dropped):
        why = _dropped(source, tested)
    else:
        why = _too_weak(source, forest, method, size, level, highest)
    if not highest:
        return why
    return Message(
        why,
        " ",
        Parameter("min_coherence", highest),
        " skips the test and shows the tightest group, which may be chance.",
    )


def _missed(
    source: Source, forest: Edges, method: str, size: int, level: float, highest: float
) -> Message:
    largest = largest_size(forest, source.n_nodes, method, level)
    by_size = Message(Parameter("min_cluster_size", largest), " is the largest that")
    by_level = Message(Parameter("min_coherence", highest), " is the highest that")
    return Message(
        "No cluster has ",
        Parameter("min_cluster_size", size),
        " and ",
        Parameter("min_coherence", float(f"{level:g}")),
        ". At this level, ",
        by_size if largest > 1 else "no size",
        " gives one; at this size, ",
        by_level if highest else "no level",
        " gives one.",
    )


def _dropped(source: Source, tested: Tested) -> Message:
    """Say why the groups that reached the level failed the test."""
    assert isinstance(source.weights, Correlation)
    n, measure = source.n_samples, source.weights.measure
    if tested.cause == Cause.DEPTH and source.dataset.factors is not None:
        why = Message("their zeros follow the sequencing depth. Drop the shallowest samples.")
    elif tested.cause in _FAULTS:
        why = _FAULTS[tested.cause]
    elif tested.cause == Cause.OVERLAP and source.shared is not None:
        why = Message(
            f"of too little overlap: a typical pair shares {_typical(source):.0f} of the {n:,} "
            "samples. Drop the variables and samples with the most gaps."
        )
    elif n < FEW_SAMPLES:
        why = Message(
            f"there are too few samples: {n} skewed or tied values often fall in the same order "
            "by chance. Add samples",
            ", or take logarithms." if measure.is_linear else ".",
        )
    else:
        ranks = Message(", or pass ", Parameter("similarity", "spearman"))
        why = Message(
            "they rest on outliers or on rare values in a few samples. Drop the variables that are "
            "nearly constant",
            ranks if measure.is_linear else "",
            ".",
        )
    return Message(
        f"No cluster is significant. {len(tested.dropped):,} variables form groups, but chance "
        "would give those too, because ",
        why,
    )


def _too_weak(
    source: Source, forest: Edges, method: str, size: int, level: float, highest: float
) -> Message:
    """Say why no group reached the automatic level."""
    assert isinstance(source.weights, Correlation)
    n, usable = source.n_samples, len(source.usable)
    if usable < size:
        why = f"only {usable:,} variable(s) vary and have enough samples."
    elif not highest:
        why = f"no {size:,} variables are connected at all."
    else:
        why = (
            f"the tightest group of {size:,} has a coherence of {highest:g}, and with {n:,} "
            f"samples it takes {level:g} to beat chance."
        )
    if n - source.lost_samples < FEW_SAMPLES and usable >= size:
        why = f"there are too few samples. Add some: {why}"
    other = _significant_size(source, forest, method, size)
    step = Message(" ", Parameter("min_cluster_size", other), " gives one.") if other else ""
    return Message(f"No cluster is significant, because {why}", _gaps(source), step)


def _significant_size(source: Source, forest: Edges, method: str, size: int) -> int | None:
    """Try smaller groups, which may be tighter, and larger ones, which need a lower level."""
    for other in dict.fromkeys([(size + 1) // 2, 3, 2, 2 * size, 4 * size, 10 * size]):
        if other != size and 2 <= other <= len(source.usable):
            level = resolve_level("auto", source, other)
            if highest_level(forest, source.n_nodes, method, other) >= level:
                groups = forest_clusters(source, forest, method, other, level)
                if len(significant(source, groups, forest, other, level).groups.coherence):
                    return other
    return None


def _gaps(source: Source) -> Message:
    """Say so if most pairs have no weight."""
    weights = source.weights
    if not (source.has_gaps and isinstance(weights, Correlation)):
        return Message()
    if (typical := _typical(source)) >= weights.min_overlap:
        return Message()
    lower = resolve_overlap("auto", source.n_samples, typical)
    step = Message("Drop the variables and samples with the most gaps.")
    if lower < min(weights.min_overlap, typical):
        step = Message("Pass ", Parameter("min_overlap", lower), ".")
    return Message(
        f" There is too little overlap: a typical pair shares {typical:.1f} samples, and needs ",
        Parameter("min_overlap", weights.min_overlap),
        " to have a weight. ",
        step,
    )


def _typical(source: Source) -> float:
    assert source.shared is not None
    return float(source.shared[source.shared >= 0].mean())
