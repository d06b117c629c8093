# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope capture: through libpcap on a veth pair of our own, a stand-in for verbs, and the lab."""

import errno
import json
import os
import re
import select
import signal
import struct
import sys
from collections import Counter

import harness
import pytest
from lab import ADDRESSES, in_lab, lab  # noqa: F401
from nic.machine import Machine
from sniff.captures import dropped, packets, tshark

FAULTS = harness.program("sniff/.libs/faults.so")
STRICT_VERBS = harness.program("sniff/.libs/strict_verbs.so")
WIRE = ["ip link add name v0 type veth peer name v1", "ip link set v0 up", "ip link set v1 up"]
SEND = """
import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
for device, frame in map(str.split, open(sys.argv[1])):
    wire.sendto(bytes.fromhex(frame), (device, 0))
"""
PAYLOAD = b"fiscope!" * 4
HERE, THERE, ELSEWHERE = 1, 2, 3
IN, OUT = "0x00000001", "0x00000002"
FIELDS = ["frame.packet_flags_direction", "infiniband.bth.destqp"]


def transport(qp, from_qp=None, payload=PAYLOAD):
    bth = struct.pack("!BBHII", 0x04 if from_qp is None else 0x64, 0, 0xffff, qp, 0)
    return bth + (b"" if from_qp is None else struct.pack("!II", 1, from_qp)) + payload + bytes(4)


def roce(source, target, qp, ipv6=False, vlans=0, port=4791, **options):
    body = transport(qp, **options)
    udp = struct.pack("!HHHH", 49152, port, 8 + len(body), 0) + body
    if ipv6:
        ip = struct.pack("!HIHBB15sB15sB", 0x86dd, 6 << 28, len(udp), 17, 64, b"\xfd", source,
                         b"\xfd", target)
    else:
        ip = struct.pack("!HBxHIBBH3sB3sB", 0x800, 0x45, 20 + len(udp), 0, 64, 17, 0, b"\n", source,
                         b"\n", target)
    return struct.pack("5sB5sB", b"\2", target, b"\2", source) + b"\x81\0\0\5" * vlans + ip + udp


def qps(*pairs):
    return [(direction, f"{qp:#08x}") for direction, qp in pairs]


class SoftRoce:
    """A made-up rxe0 on v0, in namespaces that last as long as the capture."""

    def __init__(self, job):
        self.job, self.file = job, job.cwd / "rxe0.pcapng"
        self.machine = Machine(job.cwd / "sys").add("rxe0", link="eth", netdev="v0", soft=True)

    def command(self, *arguments, wrapper=()):
        return [*self.machine.inside(*WIRE), *wrapper, harness.FISCOPE, "capture", *arguments]

    def refuse(self, *arguments, status=1, wrapper=(), **options):
        return self.job.run(*self.command(*arguments, wrapper=wrapper), hook=None, status=status,
                            **options).stderr

    def start(self, *arguments, wrapper=(), **options):
        self.process = self.job.start(*self.command(*arguments, wrapper=wrapper), hook=None,
                                      **options)
        assert "capturing on rxe0 port 1" in self.process.stderr.readline()
        return self

    def carry(self, frames):
        lines = [f"{'v0' if frame[11] == HERE else 'v1'} {frame.hex()}\n" for frame in frames]
        (self.job.cwd / "frames").write_text("".join(lines))
        self.job.run("nsenter", "-t", self.process.pid, "-U", "-n", "--preserve-credentials",
                     sys.executable, "-c", SEND, "frames", hook=None)
        return self

    def await_output(self, wanted):
        output, seen = self.process.stdout.fileno(), b""
        while wanted not in seen:
            assert select.select([output], [], [], 30)[0] and (more := os.read(output, 4096)), seen
            seen += more
        return seen

    def finish(self, number=signal.SIGINT, status=0):
        if number:
            self.process.send_signal(number)
        return self.job.finish(self.process, status, 30).stderr


@pytest.fixture
def rxe(job):
    return SoftRoce(job)


@pytest.mark.sanitized
def test_roce_in_every_wrapping_and_nothing_else(rxe):
    kinds = [{"ipv6": ipv6, "vlans": vlans} for ipv6 in (False, True) for vlans in (0, 1, 2)]
    wanted = [frame for kind in kinds
              for frame in (roce(HERE, THERE, 0x21, **kind), roce(THERE, HERE, 0x11, **kind))]
    others = [roce(*ends, 0x99, port=4792, **kind) for kind in kinds
              for ends in ((HERE, THERE), (THERE, HERE))]
    summary = rxe.start().carry(others + wanted).finish()
    assert "12 frames captured (6 tx, 6 rx), 0 dropped" in summary
    assert packets(rxe.file) == wanted and dropped(rxe.file) == 0
    assert tshark(rxe.file, *FIELDS, "data.data") == [
        (*row, PAYLOAD.hex()) for row in qps((OUT, 0x21), (IN, 0x11))] * 6
    assert rxe.file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("direction, kept", [("tx", 0), ("rx", 1)])
def test_one_direction(rxe, direction, kept):
    frames = [roce(HERE, THERE, 0x21), roce(THERE, HERE, 0x11)]
    rxe.start("--direction", direction).carry(frames).finish(signal.SIGTERM)
    assert packets(rxe.file) == [frames[kept]]


@pytest.mark.sanitized
def test_one_qp_among_namesakes(rxe):
    ours = [roce(THERE, HERE, 0x11), roce(HERE, THERE, 0x21), roce(HERE, THERE, 5, from_qp=0x11)]
    others = [roce(THERE, HERE, 0x21), roce(HERE, THERE, 0x11), roce(HERE, ELSEWHERE, 0x21),
              roce(HERE, THERE, 0x21, from_qp=0x12), roce(THERE, HERE, 0x11)[:45]]
    rxe.start("--qp", "17:0x21", "-s", 20).carry(ours + others).finish()
    assert packets(rxe.file) == [frame[:20] for frame in ours]


def test_unknown_far_end_is_told(rxe):
    frames = [roce(THERE, HERE, 0x11), roce(HERE, THERE, 0x21)]
    assert "--qp LOCAL:REMOTE" in rxe.start("--qp", "0x11").carry(frames).finish()
    assert packets(rxe.file) == frames[:1]


def test_stops_by_itself(rxe):
    frames = [roce(HERE, THERE, qp) for qp in range(100)]
    rxe.start("-c", 7).carry(frames).finish(None)
    assert packets(rxe.file) == frames[:7]
    rxe.start("--size", "2k").carry(frames).finish(None)
    assert 1880 < rxe.file.stat().st_size <= 2048 and dropped(rxe.file) == 0
    assert "0 frames captured" in rxe.start("--duration", "0.2s").finish(None)


def test_drops_are_exact(rxe):
    rxe.start("-B", "64k").process.send_signal(signal.SIGSTOP)
    rxe.carry([roce(HERE, THERE, 1), roce(THERE, HERE, 2)] * 500).process.send_signal(signal.SIGCONT)
    summary = rxe.finish()
    assert len(packets(rxe.file)) + dropped(rxe.file) == 1000
    assert dropped(rxe.file) and f"{dropped(rxe.file)} dropped" in summary


def test_stdout_is_live_and_its_reader_may_leave(rxe):
    frame = roce(HERE, THERE, 1)
    assert rxe.start("-w", "-").carry([frame]).await_output(frame).startswith(b"\n\r\r\n")
    rxe.process.stdout.close()
    assert rxe.carry([frame]).process.wait(30) == 0


def test_running_count_on_a_terminal(rxe):
    on_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    rxe.process = rxe.job.start(*rxe.command("-c", 3, wrapper=on_terminal), hook=None)
    rxe.await_output(b"capturing on")
    rxe.carry([roce(HERE, THERE, 1)] * 2).await_output(b"2 frames, ")
    rxe.carry([roce(HERE, THERE, 1)])
    assert "3 frames captured" in rxe.job.finish(rxe.process).stdout


def test_full_disk_leaves_a_whole_file(rxe):
    rxe.start(wrapper=["prlimit", "--fsize=1000"]).carry([roce(HERE, THERE, 1)] * 50)
    summary = rxe.finish(None, status=1)
    assert "File too large" in summary and f" {len(packets(rxe.file))} frames captured" in summary


def test_first_direction_is_released_if_the_second_fails(rxe):
    told = rxe.refuse(LD_PRELOAD=FAULTS, PCAP_FAILS_AT=2)
    opened = re.findall("activate (.*)", told)
    assert len(opened) == 2 and re.findall("close (.*)", told) == opened[::-1]
    assert "cannot capture what v0 transmits" in told and not rxe.file.exists()


def test_a_live_record_is_not_overwritten(rxe, job):
    """Emptying it would raise SIGBUS in the job."""
    process = job.start(harness.program("nic/linger"), "end")
    assert process.stdout.readline() == "open\n"
    (record,) = job.dir.glob("*.fsr")
    assert "a running job is writing it" in rxe.refuse("-w", record, "--duration", "1ms")
    (job.cwd / "end").touch()
    job.finish(process)


def test_missing_privilege_is_explained(rxe):
    assert "needs the CAP_NET_RAW" in rxe.refuse(wrapper=["setpriv", "--bounding-set", "-net_raw"])


@pytest.mark.parametrize("arguments, status, cause", [
    ("-d rxe1", 1, "did you mean 'rxe0'?"), ("-d rxe0 -p 2", 1, "rxe0 has no port 2"),
    ("-w absent/file", 1, "cannot write absent/file"), ("rxe0", 2, "name the device with -d"),
    ("-c 0", 2, "--count takes"), ("-c 1.5", 2, "--count takes"), ("--size 1x", 2, "--size takes"),
    ("--duration -1", 2, "--duration takes"), ("--qp 0x1000000", 2, "--qp takes"),
    ("--qp 1:", 2, "--qp takes"), ("--direction up", 2, "tx|rx|both"),
])
def test_refusals(rxe, arguments, status, cause):
    assert cause in rxe.refuse(*arguments.split(), status=status)


def sniff_with_verbs(job, link, batches, *arguments, counts_drops=True, **options):
    machine = Machine(job.cwd / "sys").add("mlx5_0", link=link, netdev="eth0")
    machine.write("class/net/eth0/address", f"02:00:00:00:00:{HERE:02x}")
    counter = "class/infiniband/mlx5_0/ports/1/hw_counters/out_of_buffer"
    (job.cwd / "frames").write_text(
        "\n".join("".join(f"{frame.hex()}\n" for frame in batch) for batch in batches))
    return job.run(*machine.inside(), "env", f"LD_PRELOAD={STRICT_VERBS}", harness.FISCOPE,
                   "capture", *arguments, hook=None, VERBS_FRAMES="frames",
                   VERBS_COUNTER=machine.write(counter, 1000) if counts_drops else None,
                   **options).stderr, job.cwd / "mlx5_0.pcapng"


def test_sniffer_flow_tells_directions_apart(job):
    summary, file = sniff_with_verbs(
        job, "eth", [[roce(HERE, THERE, 0x21), roce(THERE, HERE, 0x11)]] * 10, "-c", 20)
    assert "20 frames captured (10 tx, 10 rx), 0 dropped" in summary
    assert tshark(file, *FIELDS) == qps((OUT, 0x21), (IN, 0x11)) * 10


@pytest.mark.parametrize("link, advice", [("ib", "use ibdump"), (None, "not a RoCE port")])
def test_other_links_are_refused(job, link, advice):
    """A raw-packet QP gets nothing there."""
    told, file = sniff_with_verbs(job, link, [], "--duration", "1ms", status=1)
    assert advice in told and "FI_HOOK=sniff" in told and not file.exists()


def test_sniffer_flow_on_ethernet(job):
    wanted = roce(HERE, THERE, 0x21, vlans=1)
    others = [roce(THERE, HERE, 0x11), roce(HERE, THERE, 0x22),
              roce(HERE, THERE, 0x21, port=53, payload=bytes(9000))]
    summary, file = sniff_with_verbs(job, "eth", [[*others, wanted]] * 2, "-c", 2, "--direction",
                                     "tx", "--qp", "0x11:0x21", counts_drops=False)
    assert packets(file) == [wanted] * 2
    assert "an unknown number dropped" in summary and dropped(file) is None


def test_sniffer_flow_reports_drops(job):
    summary, file = sniff_with_verbs(job, "eth", [[roce(THERE, HERE, 5)] * 11], "-c", 8)
    assert "3 dropped" in summary and dropped(file) == 3


def test_sniffer_flow_stops_at_a_failed_receive(job):
    summary, file = sniff_with_verbs(job, "eth", [[roce(THERE, HERE, 5), bytes(20000)]], status=1)
    assert "local length error" in summary and len(packets(file)) == 1


@pytest.mark.parametrize("call, error, cause", [
    ("ibv_get_device_list", errno.ENOSYS, "list the verbs devices"),
    ("ibv_open_device", errno.EIO, "open the device on mlx5_0: Input/output"),
    ("ibv_query_device", errno.EIO, "query"), ("ibv_alloc_pd", errno.ENOMEM, "allocate memory"),
    ("ibv_create_cq", errno.EINVAL, "completion queue"), ("ibv_create_qp", errno.EPERM, "NET_RAW"),
    ("ibv_reg_mr", errno.ENOMEM, "ulimit -l"), ("ibv_modify_qp", errno.EINVAL, "start the QP"),
    ("create_flow", errno.EOPNOTSUPP, "no sniffer"),
])
def test_sniffer_flow_unwinds(job, call, error, cause):
    told, file = sniff_with_verbs(job, "eth", [], status=1, VERBS_FAILS=call, VERBS_ERRNO=error)
    assert cause in told and not file.exists()


def start_in_lab(lab, *arguments):
    process = lab.start(harness.FISCOPE, "capture", "-d", "rxe0", *arguments, hook=None)
    harness.wait_until(lambda: "capturing" in process.stderr() or process.poll() is not None, 120)
    return process


@in_lab
def test_counts_equal_the_devices(lab):
    counters = "sleep 0.02; cd /sys/class/infiniband/rxe0/ports/1/hw_counters; cat sent_pkts rcvd_pkts"
    process = start_in_lab(lab)
    before = lab.shell(counters).stdout.split()
    lab.pingpong("verbs", "msg", 50, 3000, hook=None)
    # The last acknowledgements may be on their way.
    after = lab.shell("sleep 1; " + counters).stdout.split()
    process.send_signal(signal.SIGINT)
    sent, received = (int(b) - int(a) for a, b in zip(before, after))
    assert f"({sent} tx, {received} rx), 0 dropped" in lab.finish(process).stderr
    frames = tshark(lab.cwd / "rxe0.pcapng", FIELDS[0], "ip.src", "infiniband.bth.opcode")
    assert Counter(frame[:2] for frame in frames) == {
        (OUT, ADDRESSES[0]): sent, (IN, ADDRESSES[1]): received}
    assert sent > 150 and all(opcode for _, _, opcode in frames)
    refusal = lab.fiscope("capture", "-d", "rxe0", "--backend", "verbs", status=1).stderr
    assert "--backend pcap" in refusal


@in_lab
def test_qp_filter_keeps_one_of_two_connections(lab):
    for port in 18515, 18516:
        command = [harness.need_program("ibv_rc_pingpong"), "-e", "-g", 1, "-s", 64, "-n", 10**8,
                   "-p", port]
        lab.await_listener(lab.start(*command, "-d", "rxe1", hook=None), port)
        lab.start(*command, "-d", "rxe0", "127.0.0.1", hook=None)

    def connected():
        listed = json.loads(lab.shell("rdma -j resource show qp link rxe0/1").stdout)
        ends = [(qp["lqpn"], qp["rqpn"]) for qp in listed if qp.get("rqpn")]
        return len(ends) == 2 and ends

    (local, remote), other = harness.wait_until(connected, 120)
    assert local != remote
    lab.finish(start_in_lab(lab, "--qp", local, "-c", 200, "-w", "one.pcapng"))
    lab.finish(start_in_lab(lab, "-c", 1000, "-w", "all.pcapng"))
    assert set(tshark(lab.cwd / "one.pcapng", *FIELDS)) == set(qps((IN, local), (OUT, remote)))
    assert set(tshark(lab.cwd / "all.pcapng", *FIELDS)) == set(
        qps((IN, local), (OUT, remote), (IN, other[0]), (OUT, other[1])))
