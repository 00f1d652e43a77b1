"""What a stored object shows its user, as JSON. `held.json` is this, as the release gave it."""

import json

import numpy as np
import pandas as pd

METHODS = ("summary", "variables", "to_frame", "to_linkage", "get_support")
FIELDS = ("u", "v", "weight", "n_nodes", "names", "table", "method", "children_")


def plain(value):
    if isinstance(value, pd.DataFrame):
        return {"index": plain(value.index), **{str(k): plain(v) for k, v in value.items()}}
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if type(value).__module__.startswith("gpucore."):
        return view(value)
    return None if pd.isna(value) else value


def view(value):
    names = [name for name in vars(value) if not name.startswith("_")]
    seen = {name: getattr(value, name) for name in (*names, *FIELDS) if hasattr(value, name)}
    seen |= {name: getattr(value, name)() for name in METHODS if hasattr(value, name)}
    if hasattr(value, "labels_at"):
        seen["labels_at"] = [value.labels_at(start) for start in value.profile_["start"]]
    if hasattr(value, "table"):
        seen["labels"] = [value.labels(*point) for point in value.table.to_numpy()[:, :2]]
    return json.loads(json.dumps({name: plain(item) for name, item in seen.items()}, default=str))


def objects(stored):
    return [*stored["models"], stored["graph"], stored["forest"], stored["sweep"]]
