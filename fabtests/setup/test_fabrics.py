# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Slingshot's counters, EFA's errors and batches, with the mock and made-up devices and records."""

import time

import harness
import pytest
from diagnose.forge import Record
from nic.machine import Machine
from setup.cases import CASES, finding, mock_as

EHOSTUNREACH, ECONNABORTED, ECANCELED = 113, 103, 125


@pytest.mark.parametrize("timeouts", [0, 3])
def test_slingshots_counters(job, timeouts):
    machine = Machine(job.cwd / "sys").add_cxi("mock domain", "hsn0")
    rises = {"pct_sct_timeouts": timeouts, "pct_retry_srb_requests": 500, "lpe_net_match_overflow_0": 70}

    def set_counters(times):
        for name, rise in rises.items():
            machine.write(f"class/cxi/mock domain/device/telemetry/{name}", f"{1000 + times * rise}@1700000000.25")

    set_counters(0)
    process = job.start(*machine.inside(), CASES, "lingers", "cxi", stdin=-1, **mock_as("cxi"))
    assert process.stdout.readline() == "open\n"
    set_counters(1)
    job.finish(process)
    report = job.report()
    changes = {row["counter"]: row["change"] for row in report["port_counters"] if row["change"]}
    assert changes == {f"telemetry/{name}": rise for name, rise in rises.items() if rise}
    assert report.finding_ids() == ["network-timeouts"] * bool(timeouts)
    assert not timeouts or "3 time-outs" in report["findings"][0]["evidence"]


def efa_job(job, links, error, provider_error, provider=b"efa", gone=None):
    """Four ranks on four hosts, and ten errors on each of these links."""
    for rank in range(4):
        record = Record(rank, 4, provider=provider, seconds=1 if rank == gone else 10)
        for peer in [peer for sender, peer in links if sender == rank]:
            record.transfers(peer, errors=10).errors(peer, error, 10, provider_error=provider_error, at=5)
        record.save(job.dir)
    return job.report()


@pytest.mark.parametrize("error, provider_error, meaning, cure", [
    (EHOSTUNREACH, 15, "never answered", "security group"), (ECONNABORTED, 13, "then stopped", "replace that node"),
    (ECONNABORTED, 4124, "then stopped", "replace that node")])
def test_efas_errors_name_the_peer_that_they_share(job, error, provider_error, meaning, cure):
    report = efa_job(job, [(0, 2), (1, 2), (3, 2)], error, provider_error)
    found = report["findings"][0]
    assert (found["id"], found["ranks"][0]) == ("efa-error", 2)
    assert "30 transfers" in found["text"] and meaning in found["text"] and "All went to n2" in found["text"]
    assert cure in found["next_step"] and finding(report, "error-completion")["explained_by"] == "efa-error"


def test_a_host_that_reaches_no_other(job):
    found = efa_job(job, [(1, 0), (1, 2), (1, 3)], EHOSTUNREACH, 15)["findings"][0]
    assert found["ranks"][0] == 1 and "All came from n1" in found["text"]


@pytest.mark.parametrize("circumstance", [{"provider": b"verbs;ofi_rxm"}, {"gone": 2}])
def test_another_providers_codes_and_a_peer_that_ended_are_not_efas_fault(job, circumstance):
    assert efa_job(job, [(0, 2)], ECONNABORTED, 13, **circumstance).finding_ids() == ["error-completion"]


def test_a_rank_that_exits_for_a_killed_peer_is_not_named_in_its_place(job):
    """As NIXL does over tcp, within a tick of the death."""
    Record(0, 2, exit_status=1, endpoints=1, seconds=5.002).transfers(1, errors=1).errors(
        1, ECANCELED, 1, provider_error=0, at=5).save(job.dir)
    Record(1, 2, exited=False, seconds=4.998).save(job.dir)
    assert finding(job.report(), "died-first")["ranks"] == [1]


@pytest.mark.parametrize("finishes", [0, 1])
def test_a_batch_that_was_never_finished(job, finishes):
    job.start(CASES, "posts_a_batch", "efa", finishes, **mock_as("efa"))
    harness.wait_until(lambda: list(job.dir.glob("*.fsr")) and "fi_tsend" in job.report().transfers())
    time.sleep(1.2)
    report = job.report()
    assert ("unfinished-batch" in report.finding_ids()) != finishes
    if not finishes:
        found = report["findings"][0]
        assert "a batch of 3 transmits" in found["evidence"] and "without FI_MORE" in found["next_step"]
