"""Stored objects carry a tag, a format and plain arrays, so they outlive the code that made them.

`tags` lists the stored types, `state` takes them apart and puts them together, `migration`
converts earlier formats, and `archive` is the file of `save` and `load`.
"""

from typing import Any, SupportsIndex

from gpucore.values.storage.tags import class_of, tag_of

FORMAT = 2  # 0 held pandas objects as they were; 0 and 1 named classes by their modules


class Stored:
    """The base of what users pickle. List it before scikit-learn's classes.

    Attributes may be numbers, text, arrays, pandas indexes and frames, the types in `tags`, and
    tuples, lists and dictionaries of those. A type whose arrays reach compiled code defines
    `is_consistent()`, and `load` refuses a value for which that is false.
    """

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if (tag := tag_of(type(self))) is None:  # a user's subclass goes under its own name
            return super().__reduce_ex__(protocol)
        return restore, (tag,), self.__getstate__()

    # `state` is imported on use because it loads pandas, and `import gpucore` loads this module.
    def __getstate__(self) -> dict[str, Any]:
        from gpucore.values.storage.state import state_of

        return state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from gpucore.values.storage.state import unpickle

        unpickle(self, next(filter(None, map(tag_of, type(self).__mro__))), state)


def restore(tag: str) -> Any:
    """Return the empty object that `pickle` then fills. Pickles name this function and no class.

    Examples
    --------
    >>> type(restore("Graph")).__name__
    'Graph'
    """
    return object.__new__(class_of(tag))


restore.__module__ = "gpucore"  # the name under which pickles find it
