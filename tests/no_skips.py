"""A pytest plugin for CI, where only tests that need a real GPU may skip."""

import pytest


def _refuse_skip(report):
    if report.skipped:
        report.outcome, report.longrepr = (
            "failed",
            f"Skipped without need of a GPU: {report.longrepr}",
        )
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else _refuse_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
