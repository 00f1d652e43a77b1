"""What a stored object shows its user, as JSON. `held.json` is this, as the release gave it."""

import json
from datetime import date

import numpy as np
import pandas as pd
from scipy import sparse

METHODS = ("summary", "variables", "to_frame", "to_linkage", "get_support")
FIELDS = ("u", "v", "weight", "n_nodes", "names", "table", "method", "children_")
PRIVATE = ("preparation", "preparation_", "refit", "measure")  # shown in brief

N_FITTED = 40
ALL = ["age", "batch", "day"]
# The stored CoreModules: the kind of data, the covariates and the parameters.
MODULES = {
    "plain": ("logs", [], {"min_coherence": "auto"}),
    "ranks": ("gaps", [], {"similarity": "spearman", "signed": False}),
    "bicor with a number": ("logs", ["age"], {"similarity": "bicor"}),
    "intensities with a category": ("intensities", ["batch"], {"normalize": "log"}),
    "counts": ("counts", [], {"normalize": "counts"}),
    "counts with covariates": ("counts", ALL, {"normalize": "counts"}),
    "sparse counts": ("sparse", ["batch"], {"normalize": "counts"}),
    "sparse ranks": ("sparse", ALL, {"normalize": "counts", "similarity": "spearman"}),
    "bicor of counts": ("counts", ["day"], {"normalize": "counts", "similarity": "bicor"}),
}


class Inputs:
    """The data behind a release's samples."""

    def __init__(self, folder):
        table = pd.read_csv(folder / "inputs.csv", index_col=0, parse_dates=["day"])
        self.sheet, self.counts = table[ALL], table.drop(columns=ALL)

    def split(self, kind, covariates):
        """Return the fitted samples, the new ones, and the covariates of each."""
        logs = np.log1p(self.counts)
        logs = logs.sub(logs.mean(axis=1), axis=0)
        X = {
            "counts": self.counts,
            "sparse": sparse.csr_array(self.counts.to_numpy()),
            "intensities": 1000 * np.exp(logs),
            "logs": logs,
            "gaps": logs.mask(np.arange(logs.size).reshape(logs.shape) % 23 == 0),
        }[kind]
        sheet = self.sheet[covariates]
        sheets = (sheet[:N_FITTED], sheet[N_FITTED:]) if covariates else (None, None)
        return X[:N_FITTED], X[N_FITTED:], *sheets


def plain(value):
    if isinstance(value, pd.DataFrame):
        return {"index": plain(value.index), **{str(k): plain(v) for k, v in value.items()}}
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if type(value).__module__.startswith("gpucore."):
        return view(value)
    if pd.isna(value):
        return None
    return str(value) if isinstance(value, date) else value


def brief(name, value):
    if value is None:
        return None
    if name == "refit":
        return value.get_params()
    return [value.name, value.signed] if name == "measure" else list(value.covariates)


def view(value):
    fitted = [name for name in dir(value) if name.endswith("_")]
    names = [name for name in (*vars(value), *fitted, *FIELDS) if not name.startswith("_")]
    seen = {name: getattr(value, name) for name in names if hasattr(value, name)}
    seen |= {name: brief(name, seen[name]) for name in PRIVATE if name in seen}
    if hasattr(value, "labels_") or not hasattr(value, "fit"):
        seen |= {name: getattr(value, name)() for name in METHODS if hasattr(value, name)}
    if hasattr(value, "labels_at"):
        seen["labels_at"] = [value.labels_at(start) for start in value.profile_["start"]]
    if hasattr(value, "table"):
        seen["labels"] = [value.labels(*point) for point in value.table.to_numpy()[:, :2]]
    return json.loads(json.dumps(plain(seen)))


def objects(stored):
    return [*stored["models"], stored["graph"], stored["forest"], stored["sweep"]]
