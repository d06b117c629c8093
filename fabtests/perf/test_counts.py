# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Known traffic gives exact counts, over every provider and libfabric."""

import pytest
from harness import LIBFABRICS

pytestmark = pytest.mark.sanitized

RECEIVE_OF = {
    "send": "recv", "sendv": "recvv", "sendmsg": "recvmsg", "senddata": "recv", "inject": "recv",
    "injectdata": "recv", "tsend": "trecv", "tsendv": "trecvv", "tsendmsg": "trecvmsg",
    "tsenddata": "trecv", "tinject": "trecv", "tinjectdata": "trecv",
}
RMA = ["inject_write", "read", "readv", "readmsg", "write", "writev", "writemsg"]
ATOMICS = ["inject_atomic", "atomic", "atomicv", "atomicmsg", "fetch_atomic", "fetch_atomicmsg",
           "compare_atomic"]
RDM = [(provider, version) for version in LIBFABRICS
       for provider in ["shm", "tcp", "tcp;ofi_rxm", "udp;ofi_rxd", "sockets"]
       if (provider, version) != ("tcp", "1.17")]


@pytest.mark.parametrize("provider, libfabric", RDM)
def test_every_variant_is_counted_once(job, provider, libfabric):
    count, size = 20, 32
    calls = list(RECEIVE_OF) + RMA + (ATOMICS if provider != "tcp" else [])
    out = job.traffic(provider, count, size, ",".join(calls), libfabric=libfabric).stdout
    report = job.report()

    expected = {f"fi_{call}": count for call in calls}
    for receive in RECEIVE_OF.values():
        expected[f"fi_{receive}"] = expected.get(f"fi_{receive}", 0) + count
    transfers = report.transfers()
    assert {name: op["count"] for name, op in transfers.items()} == expected
    assert f"eagain {sum(op['eagain'] for op in transfers.values())}\n" in out
    for name, op in transfers.items():
        completed = 0 if "inject" in name else op["count"]
        assert (op["bytes"], op["errors"], op["completed"]) == (op["count"] * size, 0, completed)
        assert op.get("received_bytes", op["bytes"]) == op["bytes"]
        assert [entry["max_len"] for entry in op["sizes"]] == [size]
    assert report.op("fi_cq_read")["entries"] == sum(op["completed"] for op in transfers.values())
    assert report["unmatched_completions"] == 0
    assert {o["class"]: (o["opened"], o["closed"]) for o in report["objects"]} == {
        "fabric": (1, 1), "domain": (1, 1), "av": (1, 1), "ep": (2, 2), "cq": (2, 2), "mr": (2, 2)}
    assert [(rank["provider"], rank["state"]) for rank in report["ranks"]] == [(provider, "exited")]


def test_refusals_leave_the_budget_for_timing_alone(job):
    (job.cwd / "rules").write_text("rule paced match op=tsend then meter cir=40ops cbs=1\n")
    job.traffic(count=40, hook="perf;steer", FI_STEER_RULES="rules")
    send = job.report().op("fi_tsend")
    assert send["eagain"] > 4096
    assert (send["call_ns"]["samples"], send["completion_ns"]["samples"]) == (40, 40)


@pytest.mark.parametrize("sample", ["auto", "1", "64"])
def test_counts_stay_exact_at_a_high_rate(job, sample):
    count = 200_000
    job.traffic("shm", count, 64, "tsend,tinject", FI_PERF_SAMPLE=sample)
    report = job.report()
    send, receive = report.op("fi_tsend"), report.op("fi_trecv")
    assert (send["count"], send["bytes"], send["completed"]) == (count, count * 64, count)
    assert (receive["completed"], receive["received_bytes"]) == (2 * count, 2 * count * 64)
    assert report.op("fi_tinject")["count"] == count
    samples = send["completion_ns"]["samples"]
    assert samples == send["call_ns"]["samples"]
    if sample == "1":
        assert samples == count
    elif sample == "64":
        assert samples == pytest.approx(count / 64, rel=0.1)
    else:
        assert 0 < samples < count
