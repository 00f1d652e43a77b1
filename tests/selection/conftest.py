import pytest


@pytest.fixture(params=[0, 1, 16])
def listed_pairs(request, monkeypatch):
    """Let turns list this many pairs for each node, so that small inputs are halved too."""
    monkeypatch.setattr("gpucore.selection.turns.PAIRS_PER_NODE", request.param)
    monkeypatch.setattr("gpucore.selection.turns.LISTED_SAMPLES", 0)
    return request.param
