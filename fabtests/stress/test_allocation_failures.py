# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each of fiscope's allocations fails in turn. The job runs on, and each loss has its own warning."""

import re
import shutil
import struct

import pytest
from harness import PREFIX, program

COUNT = 40
RULES = "rule slow match op=tsend tag=3 then delay 100us\nrule all match op=write then count\n"
ENHANCED_PACKET = 6

# Calls that pass no hook are lost to them all.
UNSEEN = r"calls (on it )?are not measured"
UNRECORDED = r"the record cannot grow"
# The warnings that explain the loss of each thing.
EXPLANATIONS = {
    "record": f"{UNSEEN}|nothing is saved",
    "counts": f"{UNSEEN}|{UNRECORDED}",
    "peers": f"{UNSEEN}|{UNRECORDED}",
    "hits": f"{UNSEEN}|{UNRECORDED}|no rule is installed|rules were skipped|hits are not recorded",
    "frames": f"{UNSEEN}|sniff .*(drops|dropped|captures nothing)|job directory.*nothing is saved",
}


def run_failing(job, first, last, **options):
    """Returns the number of allocations asked for, and the warnings."""
    shutil.rmtree(job.dir, ignore_errors=True)
    result = job.traffic("tcp;ofi_rxm", COUNT, 64, "tsend,write", libfabric="2.6",
                         LD_PRELOAD=program("stress/.libs/failing_alloc.so"), FAILING_PREFIX=PREFIX,
                         FAILING_FIRST=first, FAILING_LAST=last, FI_PERF_SUMMARY=0,
                         FI_OFI_RXM_MSG_RX_SIZE=16, **options)
    assert result.stdout.startswith("eagain ")
    return int(re.search(r"^allocations (\d+)$", result.stdout, re.M)[1]), result.stderr.splitlines()


def frames_in(capture):
    data, at, frames = capture.read_bytes(), 0, 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        at, frames = at + size, frames + (kind == ENHANCED_PACKET)
    return frames


def results(job):
    """What the hooks left. A completion is accounted for if the report says that it was untracked."""
    found = {"frames": sum(map(frames_in, job.dir.glob("*.pcapng"))), "record": any(job.dir.glob("*.fsr"))}
    if found["record"]:
        report = job.report("--detail")
        found["counts"] = {name: (op["count"], op["completed"] + op["untracked"])
                           for name, op in report.transfers().items()}
        found["peers"] = sum(link["count"] for link in report["links"] if link["address"])
        found["hits"] = {rule["name"]: rule["hits"] for rule in report["rules"]}
    return found


@pytest.mark.parametrize("options, lasting", [
    ({}, False), ({}, True), ({"FI_PERF_INNER": 1}, False),
    ({"hook": "sniff;steer;perf", "FI_STEER_RULES": "rules"}, False),
], ids=["once", "from then on", "with the inner layer", "with steer and sniff"])
def test_each_allocation_fails_in_turn(job, options, lasting):
    (job.cwd / "rules").write_text(RULES)
    allocations, warnings = run_failing(job, 0, 0, **options)
    whole, others = results(job), "hook" in options
    assert not warnings and allocations > 10
    assert whole == {"record": True, "peers": 3 * COUNT, "frames": 3 * COUNT if others else 0,
                     "counts": dict.fromkeys(["fi_tsend", "fi_trecv", "fi_write"], (COUNT, COUNT)),
                     "hits": {"slow": 1, "all": COUNT} if others else {}}

    lost, unexplained = set(), []
    for number in range(1, allocations + 1):
        _, warnings = run_failing(job, number, 1 << 60 if lasting else number, **options)
        found = results(job)
        for thing in (thing for thing in found if found[thing] != whole[thing]):
            lost.add(thing)
            if not re.search(EXPLANATIONS[thing], "\n".join(warnings)):
                unexplained.append(f"allocation {number} left {thing} {found[thing]}, and warned {warnings}")
        assert len(warnings) == len(set(warnings))
        assert not warnings or warnings[0].startswith("fiscope: ")
        assert all(max(figures) <= COUNT for figures in found.get("counts", {}).values()), number
    assert not unexplained, "\n".join(unexplained)
    assert lost >= ({"record", "counts", "hits", "frames"} if others else {"record", "counts"})
