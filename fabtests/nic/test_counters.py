# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Port counters, on a made-up port that takes the name of the shm provider's domain."""

import os
import re
import signal

import harness
import pytest
from nic.machine import Machine


class Port:
    def __init__(self, job):
        self.job = job
        self.machine = Machine(job.cwd / "sys").add("shm", link="eth", netdev="eth0")

    def set(self, values):
        for name, value in values.items():
            under = "class" if name.startswith("net/") else "class/infiniband/shm/ports/1"
            path = self.machine.root / under / name
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(self.machine.write("next", value), path)

    def start(self, name, *wrapper, **variables):
        """A process that has its domain open until a file of that name appears."""
        process = self.job.start(*self.machine.inside(), *wrapper, harness.program("nic/linger"), name,
                                 **variables)
        assert process.stdout.readline() == "open\n"
        return process

    def end(self, process):
        (self.job.cwd / process.args[-1]).touch()
        self.job.finish(process)

    def rise(self, rises):
        self.set(dict.fromkeys(rises, 1000))
        process = self.start("end")
        self.set({name: 1000 + rise for name, rise in rises.items()})
        self.end(process)
        return self.job.report()

    def changes(self):
        return {row["counter"]: row["change"] for row in self.job.report()["port_counters"]}

    def readers(self):
        return sum(b"hw_counters/sent_pkts" in path.read_bytes() for path in self.job.dir.glob("*.fsr"))


@pytest.fixture
def port(job):
    return Port(job)


@pytest.mark.sanitized
def test_data_is_shown_in_bytes_and_gauges_not_at_all(port, job):
    report = port.rise({"counters/port_xmit_data": 1024, "counters/port_rcv_data": 2**32 - 1001,
                        "hw_counters/tx_bytes": 3072, "hw_counters/tx_pkts": 5, "hw_counters/active_qps": 9,
                        "hw_counters/watermark_mrs": 9, "net/eth0/carrier_down_count": 0})
    assert {row["counter"]: (row["change"], row["bytes"]) for row in report["port_counters"]} == {
        "counters/port_xmit_data": (1024, 4096), "hw_counters/tx_bytes": (3072, 3072),
        "counters/port_rcv_data": (2**32 - 1001, None), "hw_counters/tx_pkts": (5, None),
        "net/eth0/carrier_down_count": (0, None)}
    assert re.search(r"port_xmit_data +4(\.0+)? KiB", job.fiscope("report", job.dir).stdout)
    metrics = job.fiscope("report", "--prometheus", job.dir).stdout
    assert re.search(r'port_bytes_total\{.*port_xmit_data"\} 4096\n', metrics) and "active_qps" not in metrics


@pytest.mark.parametrize("name, advice", [
    ("RcResend", "Look for loss"), ("RcTimeOut", "Look for loss"), ("RcSeqNak", "Look for loss"),
    ("RnrNak", "post more receives"), ("tcpRetransSegs", "Look for loss"),
    ("retrans_pkts", "Look for loss"), ("retrans_bytes", None), ("RcAcks", None)])
def test_each_drivers_retries(port, name, advice):
    texts = [one["text"] for one in port.rise({f"hw_counters/{name}": 8192})["findings"]]
    assert [advice in text for text in texts] == [True] * bool(advice)


def test_one_process_reads_for_the_host(port):
    port.set({"hw_counters/sent_pkts": 10})
    processes = [port.start(name) for name in "abc"]
    port.set({"hw_counters/sent_pkts": 30})
    for process in reversed(processes):
        port.end(process)
    assert port.readers() == 1 and port.changes() == {"hw_counters/sent_pkts": 20}
    assert not list(port.job.dir.glob(".port-*"))


@pytest.mark.sanitized
@pytest.mark.parametrize("ending", ["exit", "kill", "stop"])
def test_another_takes_over(port, ending):
    port.set({"hw_counters/sent_pkts": 10})
    first, second = port.start("a"), port.start("b")
    if ending == "exit":
        port.end(first)
    elif ending == "kill":
        first.kill()
        first.wait()
    else:
        first.send_signal(signal.SIGSTOP)
        os.waitpid(first.pid, os.WUNTRACED)
        (lease,) = port.job.dir.glob(".port-*")
        os.utime(lease, (0, 0), follow_symlinks=False)
    port.set({"hw_counters/sent_pkts": 50})
    port.end(second)
    assert port.changes() == {"hw_counters/sent_pkts": 40}


def test_in_a_sandbox_each_reads_for_itself(port):
    port.set({"hw_counters/sent_pkts": 10})
    process = port.start("a", harness.program("host/sandbox"), FI_SCOPE_SANDBOX=1)
    port.set({"hw_counters/sent_pkts": 11})
    port.end(process)
    assert port.changes() == {"hw_counters/sent_pkts": 1}
