# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
import functools
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402

IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
mpi_named = functools.cache(harness.Mpi)


def pytest_configure():
    """Under nohup or a script's &, programs would inherit ignored signals. A handler is not inherited."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def job(tmp_path):
    job = harness.Job(tmp_path)
    yield job
    job.end_leftovers()


@pytest.fixture(params=harness.MPIS)
def mpi(request):
    return mpi_named(request.param)


@pytest.fixture(params=harness.SHAPES, ids="-".join)
def placed(request):
    """Gives an MPI, and a shape to pass to its launcher()."""
    name, shape = request.param
    return mpi_named(name), shape


def pytest_collection_modifyitems(items):
    if harness.SANITIZED:
        items[:] = [item for item in items if item.get_closest_marker("sanitized")]
    # The lab's tests are one long run on one worker, so the others fit in beside it.
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))


def pytest_terminal_summary(terminalreporter):
    """scripts/test adds up the totals of its runs."""
    if (path := os.environ.get("FISCOPE_TOTALS")) and not IS_WORKER:
        counts = {name: len(reports) for name, reports in terminalreporter.stats.items()}
        failed = counts.get("failed", 0) + counts.get("error", 0)
        with open(path, "a") as totals:
            print(counts.get("passed", 0), failed, counts.get("skipped", 0), file=totals)


def pytest_runtest_logreport(report):
    """A long run that is cut short should still tell why its tests failed."""
    if path := os.environ.get("FISCOPE_PROGRESS"):
        if (report.failed or report.when == "call") and not IS_WORKER:
            with open(path, "a") as progress:
                print(report.outcome, f"{report.duration:.1f}", report.nodeid, file=progress)
                if report.failed:
                    print(report.longreprtext, file=progress)
