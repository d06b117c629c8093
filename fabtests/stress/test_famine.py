# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each of fiscope's allocations fails in turn. The job runs on, and a loss is never silent."""

import re
import shutil

import pytest
from harness import PREFIX, program

COUNT = 40
EXACT = {"fi_tsend": (COUNT, COUNT), "fi_trecv": (COUNT, COUNT), "fi_write": (COUNT, COUNT)}


def starve(job, first, last, **options):
    """Returns the number of allocations asked for, and the warnings."""
    shutil.rmtree(job.dir, ignore_errors=True)
    result = job.traffic("tcp;ofi_rxm", COUNT, 64, "tsend,write", libfabric="2.6",
                         LD_PRELOAD=program("stress/.libs/famine.so"), FAMINE_PREFIX=PREFIX,
                         FAMINE_FIRST=first, FAMINE_LAST=last, FI_PERF_SUMMARY=0,
                         FI_OFI_RXM_MSG_RX_SIZE=16, **options)
    assert result.stdout.startswith("eagain ")
    return int(re.search(r"^allocations (\d+)$", result.stdout, re.M)[1]), result.stderr.splitlines()


def counts(job):
    """Posts, and those that the report accounts for: completed, or said to be untracked."""
    if not any(job.dir.glob("*.fsr")):
        return {}
    return {name: (op["count"], op["completed"] + op["untracked"])
            for name, op in job.report().transfers().items()}


@pytest.mark.parametrize("options, lasting", [
    ({}, False), ({}, True), ({"FI_PERF_INNER": 1}, False),
    ({"hook": "sniff;steer;perf", "FI_STEER_RULES": "rules"}, False),
], ids=["once", "from then on", "with the inner layer", "with steer and sniff"])
def test_each_allocation_fails_in_turn(job, options, lasting):
    (job.cwd / "rules").write_text("rule slow match op=tsend tag=3 then delay 100us\n"
                                   "rule all match op=write then count\n")
    allocations, warnings = starve(job, 0, 0, **options)
    assert (counts(job), warnings) == (EXACT, [])
    assert allocations > 10

    losses = 0
    for number in range(1, allocations + 1):
        _, warnings = starve(job, number, 1 << 60 if lasting else number, **options)
        seen = counts(job)
        assert seen == EXACT or warnings, f"allocation {number} failed and left {seen}"
        assert len(warnings) == len(set(warnings))
        assert not warnings or warnings[0].startswith("fiscope: ")
        assert all(max(figures) <= COUNT for figures in seen.values()), number
        losses += seen != EXACT
    assert losses
