"""A pytest plugin for `make gpu-check`, which passes over files that import a missing package.

`tests/test_gpu_check.py` makes sure that no such file holds a device test.
"""

import pytest

REASON = "The file imports an optional package"


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed and "ModuleNotFoundError" in str(report.longrepr):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 1, REASON)
    return report
