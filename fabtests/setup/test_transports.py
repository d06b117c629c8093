# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Programs with the calls of aws-ofi-nccl and NIXL. fabtests/cluster/rpc.c has Mercury's."""

import signal
import subprocess
import time

import harness
import pytest

OPERATIONS = {"sendrecv": "fi_tsend", "rdma": "fi_writedata", "nixl": "fi_writemsg"}
FOR_EVER = 1 << 40


def start(job, shape, count):
    ranks = [job.start(harness.program("setup/transports"), shape, count, stdin=subprocess.PIPE, PMI_RANK=rank,
                       PMI_SIZE=2, PMI_JOBID="job", libfabric=harness.LIBFABRICS[-1]) for rank in range(2)]
    assert [rank.stdout.readline() for rank in ranks] == ["moving\n"] * 2
    return ranks


@pytest.mark.sanitized
@pytest.mark.parametrize("shape", OPERATIONS)
def test_bytes_equal_the_programs_own_and_idling_is_no_hang(job, shape):
    ranks = start(job, shape, 80)
    sent, received = [int(rank.stdout.readline()) for rank in ranks]
    time.sleep(1.5)
    assert job.report().finding_ids() == []
    for rank in ranks:
        rank.stdin.close()
        rank.stdin = None
    for rank in ranks:
        job.finish(rank)
    report = job.report()
    assert report.op(OPERATIONS[shape])["bytes"] == sent == received == 80 * 65536
    assert report["remote_writes"] == [{"rank": 1, "writes": 80, "bytes": sent, "announced": 80}] * (shape != "sendrecv")
    assert report.finding_ids() == []


@pytest.mark.parametrize("shape", OPERATIONS)
@pytest.mark.parametrize("fate, cause", [(signal.SIGSTOP, {"stopped-rank"}), (signal.SIGKILL, {"waited-on", "died-first"})],
                         ids=["stopped", "dead"])
def test_a_peer_that_is_lost_is_named(job, shape, fate, cause):
    start(job, shape, FOR_EVER)[1].send_signal(fate)
    named = harness.wait_until(lambda: [found for found in job.report()["findings"] if found["id"] in cause])
    assert named[0]["ranks"][0] == 1
    assert not {"unfinished-batch", "provider-warning"} & set(job.report().finding_ids())
