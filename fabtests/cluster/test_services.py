# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A server and its clients, with no launcher. No package has Mercury, so rpc.c is a model of it."""

import re
import signal
import subprocess

import pytest
from diagnose.diagnosis import causes
from harness import program, wait_until

RPC = program("cluster/rpc")
REQUEST, REPLY, BULK = 64, 16, 65536


def start_server(job, provider, **options):
    server = job.start(RPC, provider, stdin=subprocess.PIPE, **options)
    assert server.stdout.readline() == "ready\n"
    return server


def start_client(job, provider, count, **options):
    client = job.start(RPC, provider, count, stdin=subprocess.PIPE, **options)
    print(file=client.stdin, flush=True)
    assert client.stdout.readline() == "ready\n"
    return client


@pytest.mark.sanitized
@pytest.mark.parametrize("provider, libfabric", [("tcp;ofi_rxm", "1.17"), ("tcp", "2.6")])
def test_calls_and_bulk_data_are_counted(job, provider, libfabric):
    server = start_server(job, provider, libfabric=libfabric)
    for count in 30, 20:
        job.finish(start_client(job, provider, count, libfabric=libfabric))
    job.finish(server)
    report = job.report()
    assert {name: (op["count"], op["received_bytes" if "recv" in name else "bytes"])
            for name, op in report.transfers().items()} == {
        "fi_recvmsg": (2, 50 * REQUEST), "fi_senddata": (50, 50 * REQUEST), "fi_readmsg": (50, 50 * BULK),
        "fi_tsend": (50, 50 * REPLY), "fi_trecv": (50, 50 * REPLY)}
    assert {(link["from"], link["to"]): link["bytes"] for link in report["peers"]} == {
        (1, 0): 30 * REQUEST, (0, 1): 30 * (BULK + REPLY), (2, 0): 20 * REQUEST, (0, 2): 20 * (BULK + REPLY)}
    assert report["findings"] == []


def test_the_heading_does_not_give_one_process_the_arguments_of_another(job):
    for count in 1, 2:
        job.traffic(count=count)
    job.run(program("cluster/steady"))
    assert job.fiscope("report", job.dir).stdout.splitlines()[:2] == [
        f"ranks 0-1: {program('common/traffic')} shm ...", f"rank 2: {program('cluster/steady')}"]


def test_a_stopped_server_holds_its_client_up_and_a_dead_client_nobody(job):
    """Mercury's own server loads MPI, and does not use it."""
    server = start_server(job, "tcp;ofi_rxm", LD_PRELOAD="libmpi.so.40")
    client = start_client(job, "tcp;ofi_rxm", 1)
    server.send_signal(signal.SIGSTOP)
    print(file=client.stdin, flush=True)
    findings = wait_until(lambda: "waited-on" in (report := job.report()).finding_ids()
                          and "stopped-rank" in report.finding_ids() and report["findings"])
    assert {finding["ranks"][0] for finding in findings} == {0}
    server.send_signal(signal.SIGCONT)
    assert client.stdout.readline() == "ready\n"
    client.kill()
    client.wait()
    died = job.report()["ranks"][0]["duration_ns"]
    wait_until(lambda: job.report()["ranks"][0]["duration_ns"] > died + 2e9)
    assert set(job.report().finding_ids()) <= {"polling-gap"}


def call_a_stopped_server(job, server):
    """Returns a client whose second call has been sent and not yet seen."""
    client = start_client(job, "tcp", 1, libfabric="2.6")
    server.send_signal(signal.SIGSTOP)
    print(file=client.stdin, flush=True)
    wait_until(lambda: job.report().op("fi_senddata")["completed"] == 2)
    return client


def test_a_read_that_a_death_made_fail_is_not_waited_for(job):
    def outstanding():
        return [(entry["rank"], entry["op"]) for entry in job.report()["pending"]]

    server = start_server(job, "tcp", libfabric="2.6")
    client = call_a_stopped_server(job, server)
    client.send_signal(signal.SIGSTOP)
    server.send_signal(signal.SIGCONT)
    wait_until(lambda: (0, "fi_readmsg") in outstanding())
    client.kill()
    client.wait()
    wait_until(lambda: (0, "fi_readmsg") not in outstanding())
    failed = job.report()["ranks"][0]["duration_ns"]
    wait_until(lambda: job.report()["ranks"][0]["duration_ns"] > failed + 2e9)
    report = job.report()
    assert report.op("fi_readmsg")["errors"] == 1 and causes(report) == []


def test_an_error_after_the_peers_death_names_the_dead(job):
    """tcp gives FI_ENOTCONN only to a read that is half done, so a rule stands in for it."""
    (job.cwd / "rules").write_text("rule reset match op=readmsg nth=2 then fail ENOTCONN\n")
    server = start_server(job, "tcp", libfabric="2.6", hook="perf;steer", FI_STEER_RULES="rules")
    client = call_a_stopped_server(job, server)
    client.kill()
    client.wait()
    server.send_signal(signal.SIGCONT)
    (finding,) = wait_until(lambda: causes(job.report()))
    assert (finding["id"], finding["ranks"]) == ("error-completion", [1, 0])
    assert re.search(rf"rank 0's fi_readmsg .* after rank 1 \(pid {client.pid} on .*\) died", finding["text"])
