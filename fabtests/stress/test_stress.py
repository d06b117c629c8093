# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""At the extremes the job runs on, and the counts stay exact."""

import pytest
from harness import SANITIZED, program

pytestmark = pytest.mark.sanitized


def facts(op, *keys):
    return tuple(op[key] for key in keys)


@pytest.mark.parametrize("provider, libfabric, sample", [
    ("shm", "2.6", "auto"), ("tcp", "2.6", "1"), ("tcp;ofi_rxm", "1.17", "auto")])
def test_sixteen_threads_share_two_endpoints(job, provider, libfabric, sample):
    threads, each, size = 16, 200 if SANITIZED else 2000, 64
    job.run(program("stress/threads"), provider, threads, each, size, libfabric=libfabric,
            FI_PERF_SAMPLE=sample)
    report, total = job.report(), threads * each

    for name in "fi_tsend", "fi_trecv":
        op = report.op(name)
        assert facts(op, "count", "bytes", "completed") == (total, total * size, total)
        assert facts(op, "errors", "untracked", "untimed", "abandoned") == (0, 0, 0, 0)
        if sample == "1":
            assert op["completion_ns"]["samples"] == total
    assert report.op("fi_cq_read")["entries"] == 2 * total
    assert report.op("fi_mr_reg")["count"] == total // 10
    assert report["unmatched_completions"] == 0


@pytest.mark.parametrize("action", ["count", "tag 1"])
def test_a_rule_counts_the_hits_of_sixteen_threads(job, action):
    threads, each, size = 16, 200, 64
    (job.cwd / "rules").write_text(f"rule sends match op=tsend then {action}\n")
    job.run(program("stress/threads"), "shm", threads, each, size, libfabric="2.6", hook="perf;steer",
            FI_STEER_RULES="rules")
    (rule,) = job.report()["rules"]
    assert facts(rule, "hits", "bytes") == (threads * each, threads * each * size)


def test_memory_stays_flat_over_open_and_close_cycles(job):
    cycles = 1000 if SANITIZED else 100_000
    out = job.run(program("stress/cycles"), cycles).stdout
    report = job.report()

    assert {o["class"]: (o["opened"], o["closed"]) for o in report["objects"]} == {
        "mr": (cycles, cycles),
        **dict.fromkeys(["fabric", "domain", "av", "cq", "ep"], (cycles + 1, cycles + 1))}
    assert facts(report.op("fi_send"), "count", "completed") == (cycles, cycles)
    assert facts(report.op("fi_recv"), "count", "completed", "abandoned") == (
        2 * cycles, cycles, cycles)
    if not SANITIZED:
        # The smallest block lost in each cycle would add nearly 3 MB.
        heap, resident = zip(*(map(int, line.split()) for line in out.splitlines()))
        assert max(heap) - heap[0] < 64 << 10
        assert max(resident) - resident[0] < 1 << 20
        assert sum(path.stat().st_size for path in job.dir.glob("*.fsr")) < 1 << 20


@pytest.mark.parametrize("setting, capacity, backlog", [("128", 128, 1000), (None, 65536, 70_000)])
def test_transfers_beyond_the_table_are_counted_as_untracked(job, setting, capacity, backlog):
    afterwards = 100
    job.run(program("stress/backlog"), "tcp", backlog, afterwards, libfabric="2.6",
            FI_SCOPE_INFLIGHT=setting, FI_PERF_SAMPLE=1)
    report, total = job.report(), backlog + afterwards
    send, receive = report.op("fi_tsend"), report.op("fi_trecv")

    untracked = backlog - capacity
    assert facts(receive, "count", "bytes", "untracked") == (total, 16 * total, untracked)
    assert receive["completed"] == receive["completion_ns"]["samples"] == total - untracked
    assert report["unmatched_completions"] == untracked
    assert facts(send, "count", "completed", "untracked") == (total, total, 0)
    assert report.op("fi_cq_read")["entries"] == 2 * total
    assert "FI_SCOPE_INFLIGHT" in job.fiscope("report", job.dir).stdout


def test_a_hundred_thousand_peers(job):
    peers, rounds = 2000 if SANITIZED else 100_000, 2
    job.run(program("stress/peers"), peers, rounds)
    report, total = job.report(), peers * rounds

    assert facts(report.op("fi_send"), "count", "bytes", "completed") == (total, 8 * total, total)
    assert [rank["complete"] for rank in report["ranks"]] == [True]
    assert sum(path.stat().st_size for path in job.dir.glob("*.fsr")) < (1 << 20) + 400 * peers
