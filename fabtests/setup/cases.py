# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the tests of settings, warnings and start-up share."""

import harness

CASES = harness.program("setup/cases")
RANKS = "fabtests/setup/ranks.c"
RXM = "tcp;ofi_rxm"


def mock_as(name):
    """The variables under which the mock answers for a provider whose hardware we lack."""
    return {"MOCK_NAME": name, "FI_PROVIDER_PATH": f"{harness.program('mock/.libs')}:{harness.HOOK_DIR}"}


def finding(report, wanted):
    (found,) = [finding for finding in report["findings"] if finding["id"] == wanted]
    return found


def place_of(source, text):
    """"file.c:41", of the first line that holds the text."""
    lines = (harness.TOP / source).read_text().splitlines()
    return f"{source.rpartition('/')[2]}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def run_mpi(job, name, shape, *arguments, provider=None, **options):
    mpi = harness.Mpi(name)
    return job.fiscope("run", "--no-report", "-o", job.dir, "--", *mpi.launcher(2, shape, provider),
                       mpi.compile(RANKS), *arguments, **options)
