# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The verbs and mlx5 back ends, against the stand-in for their libraries; see standin.h."""

import ipaddress
import itertools
import struct

import harness
import pytest
from packet.device_model import MATCH, PASSED, RED, Device, buckets, rewrites, unpack

RX, TX, FDB = (f"on mlx5_standin {where}" for where in ("ingress", "egress", "ingress fdb"))
VERBS, MLX4 = f"{RX} via verbs", "on mlx4_standin ingress"
ROCE = {"ip_version": 4, "ip_protocol": 17, "udp_dport": 4791}
# As RoCE, but on a port that the NIC does not take for its own.
PLAIN = ROCE | {"udp_dport": 5000}
WIRE = {"source_port": 0xffff}
TUNNEL = "vxlan id=7 src=10.0.0.1 dst=10.0.0.2 eth.src=02:00:00:00:00:01 eth.dst=02:00:00:00:00:02"
EVERYTHING = f"""
    rule a {FDB} match ipv4.src=10.0.0.1 then meter cir=1MiB, decap, set ip.ttl=3, sample 1/9 mirror vport=1
    rule b {FDB} match ipv4.src=10.0.0.2 then mirror vport=1 encap {TUNNEL} ibport=2, push_vlan 5, goto t
    rule c table t {FDB} match vlan.id=5 then pop_vlan, drop
    rule d {VERBS} match eth.type=0x88b5 then count
    rule e {TX} match roce eth.type=0x0800 then set ip.dscp=1, goto t
    rule f table t {TX} match eth.type=0x8915 then drop"""


# Root priorities are shared by all that runs on the node.
pytestmark = pytest.mark.xdist_group("standin")


@pytest.fixture
def nic(job):
    return Nic(job)


class Nic:
    def __init__(self, job):
        self.job, self.log = job, job.cwd / "calls"
        self.env = {"LD_PRELOAD": harness.program("packet/.libs/standin.so"), "STANDIN_LOG": self.log}

    def apply(self, rules, status=0, **variables):
        """With no job; a waiting SIGINT ends the command as soon as the rules are in."""
        (self.job.cwd / "rules").write_text(rules)
        self.log.unlink(missing_ok=True)
        self.result = self.job.run(
            "env", "--block-signal=INT", "bash", "-c", 'kill -INT $$; exec "$@"', "-", "env",
            *(f"{name}={value}" for name, value in (self.env | variables).items()),
            harness.FISCOPE, "rules", "apply", "rules", hook=None, status=status)
        return Device(self.log) if self.log.exists() else None

    def start(self, *steps, **variables):
        return self.job.start(harness.program("packet/holder"), "shm", *steps, hook="perf;steer",
                              FI_PROVIDER="shm", **self.env, **variables)

    def hold(self, *steps):
        return self.job.finish(self.start(*steps)).stdout.splitlines(), Device(self.log)


def address(text):
    return int(ipaddress.ip_address(text))


@pytest.mark.sanitized
@pytest.mark.parametrize("terms, value, mask", [
    ("eth.src=02:03:04:05:06:07 eth.dst=0a:0b:0c:0d:0e:00/40 eth.type=0x8915 vlan.id=0x123 vlan.prio=5",
     dict(smac=0x020304050607, dmac=0x0a0b0c0d0e00, ethertype=0x8915, vid=0x123, prio=5, cvlan=1),
     dict(smac=2**48 - 1, dmac=2**48 - 256, ethertype=0xffff, vid=0xfff, prio=7, cvlan=1)),
    ("ipv4.src=10.1.0.0/16 ipv4.dst=10.2.3.4 ip.dscp=26 ip.ecn=2 ip.ttl=9 udp.sport=77 "
     "bth.opcode=0x11 bth.qp=0xabcdef",
     dict(ROCE, src_ip=address("10.1.0.0"), dst_ip=address("10.2.3.4"), dscp=26, ecn=2, ttl=9,
          udp_sport=77, bth_opcode=0x11, bth_qp=0xabcdef),
     dict(ip_version=4, ip_protocol=255, udp_dport=0xffff, src_ip=0xffff0000, dst_ip=2**32 - 1,
          dscp=63, ecn=3, ttl=255, udp_sport=0xffff, bth_opcode=255, bth_qp=0xffffff)),
    ("ipv6.src=fd00:1::/32 ipv6.dst=fd00::1:2",
     dict(ip_version=6, src_ip=address("fd00:1::"), dst_ip=address("fd00::1:2")),
     dict(ip_version=6, src_ip=address("ffff:ffff::"), dst_ip=2**128 - 1)),
], ids=["ethernet", "roce", "ipv6"])
def test_mlx5_match_bytes(nic, terms, value, mask):
    device = nic.apply(f"rule r {RX} match {terms} then drop\nrule s {RX} force match {terms} then tag 1")
    (flow,) = device.all("roce_flow")
    rule = [rule for rule in device.all("rule") if unpack(MATCH, rule["value"])][0]
    assert unpack(MATCH, rule["value"]) == unpack(MATCH, flow["value"]) == value
    assert unpack(MATCH, device.uses(rule)[0]["mask"]) == mask
    assert unpack(MATCH, device.uses(flow)[0]["mask"]) == mask | dict.fromkeys(mask.keys() & {"ip_version"}, 15)


@pytest.mark.parametrize("place, where", [
    (RX, {}), (TX, {"egress": True}), (FDB, WIRE), (f"{TX} fdb", {"source_port": 0})],
    ids=["rx", "tx", "fdb-rx", "fdb-tx"])
class TestMlx5PassesFramesOn:
    def test_roce_is_counted(self, nic, place, where):
        device = nic.apply(f"rule r {place} match roce then count")
        assert device.send(**ROCE, **where) == ["count 0", PASSED]
        assert device.send(**PLAIN, **where) == [PASSED]

    def test_what_no_rule_ends_reaches_the_kernels_tables(self, nic, place, where):
        device = nic.apply(f"""rule a {place} match ipv4.src=0.0.0.1 then miss
                               rule b {place} match ipv4.src=0.0.0.2 then count
                               rule c {place} match ipv4.src=0.0.0.0/30 then drop""")
        for frame in ROCE, PLAIN:
            fates = [device.send(src_ip=n, **frame, **where) for n in range(1, 5)]
            assert [(len(fate) - 1, fate[-1]) for fate in fates] == [
                (1, PASSED), (2, "drop"), (1, "drop"), (0, PASSED)]
            assert device.send(src_ip=3, source_port=1, **frame) == [PASSED]


@pytest.mark.sanitized
def test_mlx5_roce_tables_mean_what_the_language_says(nic):
    v4 = "eth.type=0x0800"
    device = nic.apply(f"""
        rule late prio 900 {TX} match {v4} roce then count
        rule one prio 1 {TX} match {v4} bth.qp=1 then count
        rule two prio 1 {TX} match {v4} bth.qp=2 then goto t
        rule five prio 1 {TX} match {v4} bth.qp=5 then goto plain
        rule six prio 1 {TX} match {v4} bth.qp=6 then goto u
        rule again prio 1 {TX} match {v4} bth.qp=1 ip.dscp=0 then set ip.dscp=8
        rule painted prio 1 {TX} match {v4} roce ip.dscp=8 then count
        rule three prio 1 {TX} match {v4} bth.qp=3 ip.dscp=0 then miss
        rule acks table t {TX} match {v4} bth.opcode=0x11 then set ip.ttl=1, drop
        rule other table plain {TX} match eth.type=0x88b5 then goto u
        rule last table u {TX} match {v4} roce then drop""")

    def send(**frame):
        """The first counter is the one direct rule's, and table u comes before t."""
        return device.send(egress=True, **frame, **ROCE)

    assert send(bth_qp=1, bth_opcode=0x11) == ["count 1", "count 5", "modify", "count 6", "count 8", PASSED]
    assert send(bth_qp=2) == ["count 2", PASSED]
    assert send(bth_qp=2, bth_opcode=0x11) == ["count 2", "count 10", "modify", "drop"]
    assert send(bth_qp=3) == ["count 7", PASSED]
    assert send(bth_qp=4) == ["count 8", PASSED]
    assert send(bth_qp=5) == ["count 3", PASSED]
    assert send(bth_qp=6) == ["count 4", "count 9", "drop"]


def test_mlx5_warns_of_a_rule_that_misses_roce(nic):
    device = nic.apply(f"rule r {RX} match ipv4.src=0.0.0.1 then tag 1")
    assert device.send(src_ip=1, **PLAIN) == ["count 0", "tag 0x1", PASSED]
    assert "rule r misses the RoCE frames of mlx5_standin" in nic.result.stderr
    nic.apply(f"rule r {RX} match udp.dport=53 then tag 1")
    assert "misses" not in nic.result.stderr
    nic.apply(f"rule r {RX} match ipv4.src=0.0.0.1 then count", STANDIN_LACKS="roce")
    assert "its firmware offers no RDMA tables" in nic.result.stderr


@pytest.mark.sanitized
def test_mlx5_tables_mean_what_the_language_says(nic):
    v4 = "eth.type=0x0800 udp.dport=5000"
    device = nic.apply(f"""
        rule late prio 900 {RX} match {v4} then tag 9
        rule one prio 1 {RX} match {v4} bth.qp=1 then count
        rule two prio 1 {RX} match {v4} bth.qp=2 then goto t
        rule again prio 1 {RX} match {v4} bth.qp=1 then set ip.dscp=8
        rule painted prio 1 {RX} match {v4} ip.dscp=8 then tag 8
        rule three prio 1 {RX} match {v4} bth.qp=3 then miss
        rule acks table t {RX} match {v4} bth.opcode=0x11 then set ip.ttl=1, drop""")
    assert device.send(bth_qp=1, **PLAIN) == [
        "count 0", "count 2", "modify", "count 3", "tag 0x8", "count 5", "tag 0x9", PASSED]
    assert device.send(bth_qp=2, **PLAIN) == ["count 1", PASSED]
    assert device.send(bth_qp=2, bth_opcode=0x11, **PLAIN) == ["count 1", "count 6", "modify", "drop"]
    assert device.send(bth_qp=3, **PLAIN) == ["count 4", PASSED]
    assert device.send(bth_qp=4, **PLAIN) == ["count 5", "tag 0x9", PASSED]


def test_mlx5_rules_of_one_mask_share_a_matcher(nic):
    device = nic.apply("".join(f"rule r{n} {RX} match ipv4.src=10.0.0.{n} then count\n" for n in range(50)))
    assert max(len(device.children(matcher, "rule")) for matcher in device.all("matcher")) == 50
    assert device.send(ip_version=4, src_ip=address("10.0.0.49")) == ["count 49", PASSED]


@pytest.mark.sanitized
def test_mlx5_switch_actions(nic):
    device = nic.apply(EVERYTHING)
    wire = {"source_port": 0xffff, "ip_version": 4}
    assert device.send(src_ip=address("10.0.0.1"), **wire) == [
        "count 0", "meter", "reformat 0x0", "modify", ("1/9", "to_vport 0x1"), PASSED]
    assert device.send(RED, src_ip=address("10.0.0.1"), **wire) == ["count 0", "meter", "drop"]
    assert device.send(src_ip=address("10.0.0.2"), cvlan=1, vid=5, **wire) == [
        "count 1", ("reformat 0x1", "to_vport 0x1", "to_ib_port 0x2"), "push_vlan 0x81000005",
        "count 2", "pop_vlan", "drop"]
    assert device.all("reformat")[1]["data"] == (
        "020000000002" "020000000001" "0800" "45000000" "00000000" "40110000" "0a000001" "0a000002"
        "0000" "12b5" "00000000" "08000000" "00000700")
    root_rule = device.all("rule")[-1]
    assert device.calls.index(device.all("sync")[0]) < device.calls.index(root_rule)
    assert not device.uses(device.uses(root_rule)[0])[0]["level"]


def test_mlx5_takes_any_order_of_changes_that_the_language_does(nic):
    steps = {"set ip.ttl=1": "modify", "push_vlan 5 prio=3": "push_vlan 0x81006005",
             "decap 0102": "reformat 0x2"}
    orders = list(itertools.permutations(steps))
    device = nic.apply("".join(
        f"rule r{n} {FDB} match ipv4.src=0.0.0.{n} then {', '.join(order)}, to vport=2 encap l3 aabb\n"
        for n, order in enumerate(orders)))
    for n, order in enumerate(orders):
        assert device.send(source_port=0xffff, ip_version=4, src_ip=n) == [
            f"count {n}", *map(steps.get, order), "reformat 0x3", "to_vport 0x2"]


@pytest.mark.parametrize("place, where", [(RX, {}), (FDB, WIRE), (TX, {"egress": True})])
def test_mlx5_replaces_a_vlan_tag_in_either_direction(nic, place, where):
    device = nic.apply(f"rule r {place} match eth.type=0x88b5 then pop_vlan, push_vlan 5")
    assert device.send(ethertype=0x88b5, **where) == ["count 0", "pop_vlan", "push_vlan 0x81000005", PASSED]


def test_mlx5_rewrite_bytes(nic):
    device = nic.apply(f"""
        rule four {TX} force match roce eth.type=0x0800 then set eth.dst=01:02:03:04:05:06, set vlan.id=9, set ipv4.src=10.1.0.0/16, set udp.sport=0x0f0f/0x0f0f, set ip.ecn=3, set ip.ttl=4
        rule six {TX} force match roce then set ipv6.dst=1:2:3:4:5:6:7:8, set ip.ttl=4""")
    assert [rewrites(call["data"]) for call in device.all("modify")] == [
        [(0x4, 0, 0, 0x01020304), (0x5, 0, 16, 0x0506), (0x17, 0, 12, 9), (0x15, 16, 16, 0x0a01),
         (0xb, 0, 4, 15), (0xb, 8, 4, 15), (0x73, 0, 2, 3), (0xa, 0, 8, 4)],
        [(0x11, 0, 0, 0x10002), (0x12, 0, 0, 0x30004), (0x13, 0, 0, 0x50006), (0x14, 0, 0, 0x70008),
         (0x47, 0, 8, 4)]]


@pytest.mark.sanitized
def test_mlx5_meter_is_changed_in_place(nic):
    rule = f"rule m {RX} match ipv4.dst=10.0.0.1 then meter {{}}, tag 1"
    said, device = nic.hold(rule.format("cir=15625000 cbs=4096"),
                            rule.format("cir=1000000 cbs=1000 eir=3000000 ebs=70000"), rule.format("off"))
    assert said == ["ok"] * 3 and len(device.all("domain")) == 1
    assert buckets(device.all("meter")[0]["data"]) == [15625000, 4096, 0, 0]
    changed, off = device.all("modify_meter")
    assert buckets(changed["data"]) == pytest.approx([1e6, 1000, 3e6, 70000], rel=0.005)
    assert changed["fields"] == 0x1f and buckets(off["data"])[0] == 255e9


def test_mlx5_replacement_goes_in_before_the_old_set_goes(nic):
    _, device = nic.hold(f"rule a {RX} match roce then count", f"rule b {RX} match roce then drop")
    assert [matcher["priority"] for matcher in device.all("flow_matcher")] == [14, 14, 12, 12, 13, 13]
    assert device.calls.index(device.all("roce_flow")[-1]) < device.calls.index(device.all("destroy")[0])


@pytest.mark.parametrize("terms", ["roce", "eth.type=0x88b5"])
def test_mlx5_jobs_take_root_priorities_of_their_own(nic, terms):
    jobs = []
    for name in "ab":
        nic.job.dir = nic.job.cwd / name
        jobs.append(nic.start(f"rule r {RX} match {terms} then count", "await:end"))
        assert jobs[-1].stdout.readline() == "ok\n"
    (nic.job.cwd / "end").touch()
    for job in jobs:
        nic.job.finish(job)
    device = Device(nic.log)
    exits = {(call["pid"], call.get("priority", call.get("number")))
             for call in device.all("anchor") + device.all("to_root")}
    assert len(exits) == len({priority for _, priority in exits}) == 2


@pytest.mark.sanitized
@pytest.mark.parametrize("place", [RX, VERBS])
def test_rules_return_after_the_job_closes_our_descriptors(nic, place):
    """The stand-in ends the job at a call through a descriptor that is now the job's file."""
    job = nic.start(f"rule r {place} match eth.type=0x88b5 then count", "closefrom:3", "await:end",
                    LSAN_OPTIONS="detect_leaks=0")
    harness.wait_until(lambda: job.poll() or nic.log.exists() and nic.log.read_text().count('"context"') == 2)
    (nic.job.cwd / "end").touch()
    assert "are installed again" in nic.job.finish(job).stderr


@pytest.mark.sanitized
def test_mlx5_destinations_of_the_application(nic):
    said, device = nic.hold(
        f"rule r {RX} force match roce then to @qp", "qp:mlx5_standin", "tir:mlx5_standin",
        f"rule r {RX} force match roce then sample 1/4 mirror @tir, mirror @tir, tag 3, to @qp", "forget:qp")
    assert "the application has named no object @qp" in said[0]
    assert said[1:] == ["ok", "ok", "ok", "Device or resource busy"]
    assert device.send(own_roce=False, **ROCE) == ["count 0", ("1/4", "to_tir"), ("to_tir",), "tag 0x3", "to_qp"]
    assert len(device.all("context")) == 1


def test_one_process_holds_the_rules_and_another_takes_over(nic):
    def holders():
        lines = nic.log.read_text().split("\n")[:-1] if nic.log.exists() else []
        return [line for line in lines if '"sync"' in line]

    rule = f"rule r {RX} match eth.type=0x88b5 then count"
    first = nic.start(rule, "await:end1")
    assert first.stdout.readline() == "ok\n"
    second = nic.start(rule, "await:end2")
    assert second.stdout.readline() == "ok\n"
    assert len(holders()) == 1
    (nic.job.cwd / "end1").touch()
    nic.job.finish(first)
    harness.wait_until(lambda: len(holders()) == 2)
    (nic.job.cwd / "end2").touch()
    nic.job.finish(second)
    (found,) = nic.job.report()["rules"]
    assert (found["backend"], found["hits"], found["bytes"]) == ("mlx5", 14, 1400)
    assert found["install_ns"] > 0


def test_a_refresh_that_was_held_up_does_not_put_off_the_next(nic):
    """Refreshes take at most a twentieth of a CPU. Counted as work, this stall would stop them for 40 s."""
    rank = nic.start(f"rule r {VERBS} match eth.type=0x88b5 then count", "await:end", STANDIN_STALL=2)
    assert rank.stdout.readline() == "ok\n"
    harness.wait_until(lambda: [rule["hits"] for rule in nic.job.report()["rules"]] == [6])
    (nic.job.cwd / "end").touch()
    nic.job.finish(rank)


def specs(flow):
    """Each specification's bytes after its type and size, by type."""
    data, found = bytes.fromhex(flow["specs"]), {}
    while data:
        kind, size = struct.unpack_from("=IH", data)
        found[kind], data = data[6:size].hex(), data[size:]
    return found


@pytest.mark.sanitized
def test_verbs_flows(nic):
    said, device = nic.hold("qp:mlx5_standin", f"""rule a {VERBS} force match eth.dst=02:00:00:00:00:05 vlan.id=5 vlan.prio=1 ipv4.src=10.1.0.0/16 ip.dscp=1 roce then count, drop
        rule b {VERBS} match ipv6.dst=fd00::1 ip.dscp=3 then tag 0x223344, to @qp
        rule c {VERBS} match eth.src=02:00:00:00:00:09 then count
        rule d {TX} via verbs match eth.type=0x88b5 then drop""")
    assert said == ["ok", "ok"]
    a, b, c, d = flows = device.all("flow")
    assert [(flow["priority"], flow["flags"]) for flow in flows] == [(0, 0), (0, 0), (1, 2), (0, 4)]
    assert [list(specs(flow)) for flow in flows] == [
        [0x20, 0x32, 0x41, 0x1001, 0x1003], [0x20, 0x31, 0x1000, 0x1003], [0x20, 0x1003],
        [0x20, 0x1001, 0x1003]]
    assert specs(a)[0x20] == ("020000000005" "000000000000" "0800" "2005"
                              "ffffffffffff" "000000000000" "ffff" "efff" "0000")
    assert specs(a)[0x32] == "0000" "0a010000" "00000000" "00040000" "ffff0000" "00000000" "00fc0000"
    assert specs(a)[0x41] == "12b7" "0000" "ffff" "0000" "0000"
    assert specs(b)[0x31] == ("0000" + "00" * 16 + "fd" + "00" * 14 + "01" + "00000000" "000c0000" +
                              "00" * 16 + "ff" * 16 + "00000000" "00fc0000")
    assert specs(b)[0x1000] == "0000" + struct.pack("=I", 0x223344).hex()
    applications = device.all("qp")[0]["id"]
    assert [flow["uses"][0] == applications for flow in flows] == [False, True, False, False]
    assert {(rule["backend"], rule["hits"], rule["bytes"]) for rule in nic.job.report()["rules"]} == {
        ("verbs", 5, 500)}


def test_verbs_flow_on_mlx4(nic):
    said, device = nic.hold("qp:mlx4_standin", f"rule a {MLX4} match ipv4.dst=10.0.0.1 udp.dport=53 then to @qp",
                            *(f"rule a {MLX4} match {terms} then to @qp"
                              for terms in ("eth.src=02:00:00:00:00:09", "eth.type=0x88b5", "udp.dport=53")))
    assert said[:2] == ["ok", "ok"] and len(device.all("flow")) == 1
    for told, field in zip(said[2:], ["eth.src", "eth.type", "IPv6"], strict=True):
        assert f"the mlx4 driver does not match {field}" in told


@pytest.mark.sanitized
def test_every_failure_unwinds_in_dependency_order(nic):
    """The stand-in ends with another status if an object goes too early or not at all."""
    for nth in nic.apply(EVERYTHING).made:
        assert len(nic.apply(EVERYTHING, status=1, STANDIN_FAIL=nth).all("failure")) == 1
        assert "Cannot allocate memory" in nic.result.stderr and not nic.result.stdout


@pytest.mark.parametrize("rule, cause", [
    (f"{TX} match roce then tag 1", "mlx5 on mlx5_standin egress: 'tag' is not valid in the NIC TX domain"),
    (f"{RX} match roce then to vport=1", "'vport' is not valid in the NIC RX domain"),
    (f"{RX} match roce then encap {TUNNEL}", "'encap' is not valid in the NIC RX domain"),
    (f"{TX} match roce then decap", "'decap' is not valid in the NIC TX domain"),
    (f"{TX} match roce then encap vxlan id=1 src=10.0.0.1 dst=10.0.0.2", "needs eth.dst="),
    (f"{RX} match roce then sample 1/2 drop", "the sampler works on a copy"),
    (f"{RX} match roce then meter cir=5ops", "counts bytes"),
    (f"{RX} match roce then to lo", "a destination here is vport=N"),
    (f"{RX} match roce then set udp.sport=1", "invariant CRC"),
    (f"{RX} match roce then meter cir=1MiB", "it would miss the NIC's own RoCE frames"),
    (f"{RX} match eth.type=0x8915 then set eth.dst=02:00:00:00:00:01", "it would miss the NIC's own RoCE"),
    (f"{TX} fdb match roce then decap", "'decap' is not valid in the FDB domain on egress"),
    (f"{FDB} match roce then to vport=65535", "vport=65535 is the uplink"),
    (f"{FDB} match roce then mirror vport=65535", "vport=65535 is the uplink"),
    (f"{MLX4} match bth.qp=1 then drop", "verbs on mlx4_standin ingress: this back end has no 'bth.qp'"),
    (f"{VERBS} match roce then to vport=1", "a queue pair of the application's"),
    (f"{VERBS} match roce then count", "it would miss the NIC's own RoCE frames"),
    (f"{VERBS} match ip.ttl=1 then drop", "the mlx5 driver does not match ip.ttl"),
    (f"{VERBS} match udp.dport=53 then tag 0x1000000", "a tag here has 24 bits"),
    (f"{TX} via verbs match roce then tag 1", "'tag' is not valid on egress"),
    (f"{TX} via verbs match udp.dport=53 then count", "would skip the kernel's tables"),
    (f"{MLX4} match ipv4.dst=10.0.0.1 then drop", "the mlx4 driver has no action but 'to'"),
    ("on other_standin ingress match udp.dport=53 then drop", "driven by mlx4 or mlx5"),
    ("on other_standin ingress via mlx5 match roce then drop", "EOPNOTSUPP"),
    ("on mlx5_absent ingress match roce then drop", "no such network or RDMA device"),
])
def test_refusals_name_rule_back_end_and_cause(nic, rule, cause):
    device = nic.apply(f"rule bad {rule}", status=1)
    assert "rule bad: " in nic.result.stderr and cause in nic.result.stderr
    assert device is None


@pytest.mark.parametrize("lacks, rule, cause", [
    ("", "on mlx5_ib ingress match roce then count", "port 1 is not Ethernet"),
    ("", f"{FDB} match roce then to ibport=1", "ibport=1 is the uplink"),
    ("", "".join(f"{RX} match roce then count\nrule r{n} " for n in range(15)) + f"{RX} match roce then drop",
     "it needs 16 in a row of the device's 15 root priorities"),
    ("CAP_NET_RAW", f"{RX} match roce then count", "it needs CAP_NET_RAW"),
    ("CAP_NET_ADMIN", f"{FDB} match roce then count", "'fdb' needs CAP_NET_ADMIN"),
    ("CAP_SYS_RAWIO", f"{RX} match udp.dport=53 then count", "direct rules need CAP_SYS_RAWIO"),
    ("anchors", f"{RX} match roce then count", "Linux 6.0"),
    ("anchors", f"{TX} match udp.dport=53 then count", "Linux 6.0"),
    ("roce", f"{RX} match roce then count", "its firmware offers no RDMA tables"),
    ("roce-rewrite", f"{TX} match roce then set ip.dscp=1", "its firmware cannot 'set'"),
    *(("connectx6dx", rule, f"here '{what}' needs a ConnectX-6 Dx") for what, rule in [
        ("bth.qp", f"{RX} match bth.qp=1 then count"),
        ("bth.opcode", f"{FDB} match bth.opcode=1 then count"),
        ("push_vlan", f"{RX} match udp.dport=53 then push_vlan 5"),
        ("pop_vlan", f"{TX} match udp.dport=53 then pop_vlan"),
        ("encap", f"{FDB} match roce then to vport=1 encap l3 aabb"),
        ("sample", f"{FDB} match roce then sample 1/2 mirror vport=1"),
        ("mirror", f"{TX} fdb match roce then mirror vport=1")]),
], ids=lambda value: value[-30:])
def test_what_this_machine_cannot_do_is_refused_before_any_frame_meets_it(nic, lacks, rule, cause):
    device = nic.apply(f"rule bad {rule}", status=1, STANDIN_LACKS=lacks)
    assert "rule bad: " in nic.result.stderr and cause in nic.result.stderr
    assert not device.all("rule") and not device.all("roce_flow")


def test_counting_roce_needs_little(nic):
    device = nic.apply(f"rule r {RX} match roce then count", STANDIN_LACKS="connectx6dx,CAP_SYS_RAWIO,CAP_NET_ADMIN")
    assert device.send(**ROCE) == ["count 0", PASSED]
