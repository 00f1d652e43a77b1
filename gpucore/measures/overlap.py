"""How many samples a pair must share to have a weight."""


def resolve_overlap(min_overlap: int | str, n_samples: int) -> int:
    """Return the number of samples that a pair must share."""
    if min_overlap == "auto":
        return max(min(-(-n_samples // 2), 30), min(4, n_samples))
    return int(min_overlap)
