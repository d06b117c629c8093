# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Known traffic gives exact counts over the real verbs provider, on Soft-RoCE."""

import pytest
from harness import program
from lab import in_lab, lab  # noqa: F401

pytestmark = in_lab
each_libfabric = pytest.mark.parametrize("libfabric", ["1.17", "2.6"])

MESSAGES = ["send", "sendv", "sendmsg", "senddata", "inject"]
ATOMICS = ["atomic", "fetch_atomic", "compare_atomic"]
RECEIVE_OF = {
    "send": "recv", "sendv": "recvv", "sendmsg": "recvmsg", "senddata": "recv", "inject": "recv",
    "tsend": "trecv", "tsendv": "trecvv", "tsendmsg": "trecvmsg", "tsenddata": "trecv",
    "tinject": "trecv",
}
GRH_BYTES = 40
# Both endpoints of common/traffic are on one device, and only this one loops back.
LOOPBACK = {"FI_VERBS_IFACE": "n1", "FI_VERBS_DEVICE_NAME": "rxe2"}


def totals(report):
    assert all(op["errors"] == op["untracked"] == 0 for op in report.transfers().values())
    assert report["unmatched_completions"] == 0
    return {name: (op["count"], op["bytes"], op["completed"])
            for name, op in report.transfers().items()}


def expect(call, count, size):
    return count, count * size, 0 if "inject" in call else count


def inner_total(report, key, operation, cause=""):
    """Adds up the inner layer's operations whose name and cause start so."""
    return sum(op[key] for op in report["inner"]["ops"]
               if op["op"].startswith(operation) and op["cause"].startswith(cause))


@each_libfabric
def test_connected_endpoints(lab, libfabric):
    count, size, calls = 20, 48, [*MESSAGES, "read", "write", "writedata", *ATOMICS]
    lab.run(program("verbs/wire"), "msg", count, size, ",".join(calls), libfabric=libfabric)
    report = lab.report()

    expected = {f"fi_{call}": expect(call, count, 8 if call in ATOMICS else size) for call in calls}
    # Each fi_writedata uses up a receive as well.
    expected["fi_recv"] = expect("recv", count * (len(MESSAGES) + 1), size)
    assert totals(report) == expected
    assert report.op("fi_cq_read")["entries"] == sum(done for _, _, done in expected.values())
    assert all(entry["opened"] == entry["closed"] for entry in report["objects"])
    assert [nic["name"] for nic in report["nics"]] == ["rxe0", "rxe1"]


@each_libfabric
def test_datagram_endpoints(lab, libfabric):
    count, size, calls = 20, 8, ["send", "sendv", "sendmsg", "inject"]
    lab.run(program("verbs/wire"), "dgram", count, size, ",".join(calls), libfabric=libfabric)
    report = lab.report()

    expected = {f"fi_{call}": expect(call, count, size) for call in calls}
    # A receive's buffer starts with room for the routing header.
    expected["fi_recv"] = expect("recv", count * len(calls), GRH_BYTES + size)
    assert totals(report) == expected
    packets = {(entry["device"], entry["counter"]): entry["change"]
               for entry in report["port_counters"]}
    assert packets["rxe0", "hw_counters/sent_pkts"] == count * len(calls)
    assert packets["rxe1", "hw_counters/rcvd_pkts"] == count * len(calls)


@each_libfabric
@pytest.mark.parametrize("inner", [0, 1])
def test_rxm(lab, libfabric, inner):
    count, size = 10, 32
    calls = [*RECEIVE_OF, "read", "readv", "write", "writemsg", "inject_write", *ATOMICS]
    out = lab.run(program("common/traffic"), "verbs;ofi_rxm", count, size, ",".join(calls),
                  libfabric=libfabric, FI_PERF_INNER=inner, **LOOPBACK).stdout
    report = lab.report()

    receives = list(RECEIVE_OF.values())
    assert totals(report) == {
        f"fi_{call}": expect(call, count * (calls + receives).count(call), size)
        for call in calls + receives}
    assert f"eagain {sum(op['eagain'] for op in report.transfers().values())}\n" in out
    assert report.op("fi_mr_reg")["count"] == 2
    assert [(rank["provider"], rank["domain"]) for rank in report["ranks"]] == [
        ("verbs;ofi_rxm", "rxe2")]
    if not inner:
        assert not report.get("inner")
        return

    # rxm passes RMA on, and makes one message, with its header, of everything else.
    for call in "read", "readv", "write", "writemsg":
        beneath = [op for op in report["inner"]["ops"]
                   if op["cause"] == f"fi_{call}" and op["kind"] == "transfer"]
        assert [(op["op"][:7], op["count"], op["bytes"]) for op in beneath] == [
            (f"fi_{call}"[:7], count, count * size)]
    for call in "tsend", "tinject", *ATOMICS:
        beneath = [op for op in report["inner"]["ops"]
                   if op["cause"] == f"fi_{call}" and op["op"].startswith(("fi_send", "fi_inject"))]
        assert sum(op["count"] for op in beneath) == count
        assert sum(op["bytes"] for op in beneath) > count * size


@pytest.mark.parametrize("provider, endpoint, libfabric", [
    ("verbs", "msg", "2.6"), ("verbs", "dgram", "1.17"),
    ("verbs;ofi_rxm", "rdm", "1.17"), ("verbs;ofi_rxm", "rdm", "2.6")])
def test_fi_pingpong(lab, provider, endpoint, libfabric):
    count, size = 25, 1024
    lab.pingpong(provider, endpoint, count, size, "-c", libfabric=libfabric)
    report = lab.report()

    # Each side ends with one message of 4 bytes.
    transfers = totals(report)
    assert transfers.pop("fi_send") == expect("send", 2 * count, size)
    assert transfers.pop("fi_sendmsg") == expect("sendmsg", 2, 4)
    assert {name: done for name, (_, _, done) in transfers.items()} == {"fi_recv": 2 * count + 2}
    assert sorted((rank["provider"], rank["domain"][:4], rank["state"]) for rank in report["ranks"]) == [
        (provider, "rxe0", "exited"), (provider, "rxe1", "exited")]


def test_mpi_and_the_registrations_hidden_beneath_it(lab, mpi):
    count, small, large = 5, 3000, 1 << 19
    lab.mpi(mpi, mpi.compile("fabtests/verbs/ring.c"), count, small, large, FI_PERF_INNER=1)
    report = lab.report()

    assert [(rank["rank"], rank["provider"], rank["domain"]) for rank in report["ranks"]] == [
        (0, "verbs;ofi_rxm", "rxe0"), (1, "verbs;ofi_rxm", "rxe1")]
    for direction in "fi_tsend", "fi_trecv":
        for size, size_class in (small, 4096), (large, large):
            rows = [row for name, op in report.transfers().items() if name.startswith(direction)
                    for row in op["sizes"] if row["max_len"] == size_class]
            assert [(row["count"], row["bytes"], row["completed"]) for row in rows] == [
                expect(direction, 2 * count, size)]

    # For a large message rxm registers the sender's buffer, and the receiver reads it.
    assert inner_total(report, "count", "fi_mr_reg", "fi_tsend") >= 2 * count
    assert inner_total(report, "bytes", "fi_mr_reg", "fi_tsend") >= 2 * count * large
    assert inner_total(report, "bytes", "fi_read") == 2 * count * large
    assert not any(op["op"].startswith("fi_read") for op in report["ops"])
    assert "Inner layer" in lab.host.fiscope("report", lab.dir).stdout


def test_port_counters_change_as_sysfs_says(lab):
    """rxe has no counters/, so the test lays one over the port."""
    out = lab.run("unshare", "--mount", "bash", "-ec", """
        port=/sys/class/infiniband/rxe0/ports/1
        mkdir /dev/shm/port
        mount --bind $port /dev/shm/port
        mount -t tmpfs port $port
        ln -s /dev/shm/port/* $port
        mkdir $port/counters
        ln -s ../hw_counters/rcvd_rnr_err $port/counters/port_rcv_errors
        cd /sys/class/infiniband
        grep . rxe[01]/ports/1/*counters/*
        "$@"
        grep . rxe[01]/ports/1/*counters/*
        """, "bash", program("verbs/wire"), "msg", 3, 64, "early").stdout
    report = lab.report()

    readings = {}
    for path, value in (line.split(":") for line in out.splitlines() if "lifespan" not in line):
        device, _, port, counter = path.split("/", 3)
        readings.setdefault((device, int(port), counter), []).append(int(value))
    changes = {(entry["device"], entry["port"], entry["counter"]): entry["change"]
               for entry in report["port_counters"]}
    assert changes.pop(("rxe0", 1, "net/v0/carrier_down_count")) == 0
    assert changes.pop(("rxe1", 1, "net/v1/carrier_down_count")) == 0
    assert changes.keys() == readings.keys()
    for key, (before, after) in readings.items():
        # The packets that take the connection down can outlive the process.
        assert changes[key] == after - before if "err" in key[2] else changes[key] <= after - before
    assert (changes["rxe0", 1, "hw_counters/rcvd_rnr_err"] ==
            changes["rxe0", 1, "counters/port_rcv_errors"] > 0)
    assert {"hw_counters/completer_retry_err", "hw_counters/rcvd_seq_err"} < {c for *_, c in changes}
    assert {entry["scope"] for entry in report["port_counters"]} == {"node"}
    text = lab.host.fiscope("report", lab.dir).stdout
    assert "shared by the whole node" in text and "rcvd_rnr_err" in text
