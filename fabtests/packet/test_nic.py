# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The verbs and mlx5 back ends, against the stand-in for their libraries; see standin.h."""

import ipaddress
import itertools
import struct

import harness
import pytest
from packet.device_model import MATCH, RED, Device, buckets, rewrites, unpack

RX, TX, FDB = (f"on mlx5_standin {where}" for where in ("ingress", "egress", "ingress fdb"))
VERBS = "on other_standin ingress"
ROCE = {"ip_version": 4, "ip_protocol": 17, "udp_dport": 4791}
PASSED = "to_root 0x1"
TUNNEL = "vxlan id=7 src=10.0.0.1 dst=10.0.0.2 eth.src=02:00:00:00:00:01 eth.dst=02:00:00:00:00:02"
EVERYTHING = f"""
    rule a {FDB} match ipv4.src=10.0.0.1 then meter cir=1m, decap, set ip.ttl=3, sample 1/9 mirror vport=1
    rule b {FDB} match ipv4.src=10.0.0.2 then mirror vport=1 encap {TUNNEL} ibport=2, push_vlan 5, goto t
    rule c table t {FDB} match vlan.id=5 then pop_vlan, drop
    rule d {VERBS} match roce then count"""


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

    def start(self, *steps):
        return self.job.start(harness.program("packet/holder"), "shm", *steps, hook="perf;steer",
                              FI_PROVIDER="shm", **self.env)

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
    device = nic.apply(f"rule r {RX} match {terms} then drop")
    (rule,) = [rule for rule in device.all("rule") if unpack(MATCH, rule["value"])]
    assert unpack(MATCH, rule["value"]) == value
    assert unpack(MATCH, device.uses(rule)[0]["mask"]) == mask


@pytest.mark.parametrize("place, domain, frame, fate", [
    (RX, 0, {}, PASSED), (TX, 1, {}, "default_miss"), (FDB, 2, {"source_port": 0xffff}, "default_miss"),
    (FDB, 2, {"source_port": 1}, "no rule"), (f"{TX} fdb", 2, {}, "default_miss")])
def test_mlx5_gives_back_what_matches_nothing(nic, place, domain, frame, fate):
    device = nic.apply(f"rule r {place} match roce then drop")
    assert [call["type"] for call in device.all("domain")] == [domain]
    assert device.send(**frame) == [fate]


@pytest.mark.sanitized
def test_mlx5_tables_mean_what_the_language_says(nic):
    v4 = "eth.type=0x0800"
    device = nic.apply(f"""
        rule late prio 900 {RX} match {v4} roce then tag 9
        rule one prio 1 {RX} match {v4} bth.qp=1 then count
        rule two prio 1 {RX} match {v4} bth.qp=2 then goto t
        rule again prio 1 {RX} match {v4} bth.qp=1 then set ip.dscp=8
        rule painted prio 1 {RX} match {v4} ip.dscp=8 then tag 8
        rule three prio 1 {RX} match {v4} bth.qp=3 then miss
        rule acks table t {RX} match {v4} bth.opcode=0x11 then set ip.ttl=1, drop""")
    assert device.send(bth_qp=1, **ROCE) == [
        "count 0", "count 2", "modify", "count 3", "tag 0x8", "count 5", "tag 0x9", PASSED]
    assert device.send(bth_qp=2, **ROCE) == ["count 1", PASSED]
    assert device.send(bth_qp=2, bth_opcode=0x11, **ROCE) == ["count 1", "count 6", "modify", "drop"]
    assert device.send(bth_qp=3, **ROCE) == ["count 4", PASSED]
    assert device.send(bth_qp=4, **ROCE) == ["count 5", "tag 0x9", PASSED]


def test_mlx5_rules_of_one_mask_share_a_matcher(nic):
    device = nic.apply("".join(f"rule r{n} {RX} match ipv4.src=10.0.0.{n} then count\n" for n in range(50)))
    assert max(len(device.children(matcher, "rule")) for matcher in device.all("matcher")) == 50
    assert device.send(ip_version=4, src_ip=address("10.0.0.49")) == ["count 49", PASSED]


@pytest.mark.sanitized
def test_mlx5_switch_actions(nic):
    device = nic.apply(EVERYTHING)
    wire = {"source_port": 0xffff, "ip_version": 4}
    assert device.send(src_ip=address("10.0.0.1"), **wire) == [
        "count 0", "meter", "reformat 0x0", "modify", ("1/9", "to_vport 0x1"), "default_miss"]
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
    roots = [table for table in device.all("table") if not table["level"]]
    old, new = [matcher for root in roots for matcher in device.children(root, "matcher")]
    assert (old["priority"], new["priority"]) == (0, 1)
    assert device.calls.index(new) < device.calls.index(device.all("destroy")[0])


@pytest.mark.sanitized
def test_mlx5_destinations_of_the_application(nic):
    said, device = nic.hold(
        f"rule r {RX} match roce then to @qp", "qp:mlx5_standin", "tir:mlx5_standin",
        f"rule r {RX} match roce then sample 1/4 mirror @tir, mirror @tir, tag 3, to @qp", "forget:qp")
    assert "the application has named no object @qp" in said[0]
    assert said[1:] == ["ok", "ok", "ok", "Device or resource busy"]
    assert device.send(**ROCE) == ["count 0", ("1/4", "to_tir"), ("to_tir",), "tag 0x3", "to_qp"]
    assert len(device.all("context")) == 1


def test_one_process_holds_the_rules_and_another_takes_over(nic):
    def holders():
        lines = nic.log.read_text().split("\n")[:-1] if nic.log.exists() else []
        return [line for line in lines if '"sync"' in line]

    rule = f"rule r {RX} match ipv4.dst=10.0.0.1 then count"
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


def specs(flow):
    """Each specification's bytes after its type and size, by type."""
    data, found = bytes.fromhex(flow["specs"]), {}
    while data:
        kind, size = struct.unpack_from("=IH", data)
        found[kind], data = data[6:size].hex(), data[size:]
    return found


@pytest.mark.sanitized
def test_verbs_flows(nic):
    said, device = nic.hold("qp:other_standin", f"""rule a {VERBS} match eth.dst=02:00:00:00:00:05 vlan.id=5 vlan.prio=1 ipv4.src=10.1.0.0/16 ip.dscp=1 roce then count, drop
        rule b {VERBS} match ipv6.dst=fd00::1 ip.ttl=3 then tag 0x11223344, to @qp
        rule c {VERBS} match eth.src=02:00:00:00:00:09 then count
        rule d on other_standin egress match eth.type=0x8915 then drop""")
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
    assert specs(b)[0x31] == ("0000" + "00" * 16 + "fd" + "00" * 14 + "01" + "00000000" "00000300" +
                              "00" * 16 + "ff" * 16 + "00000000" "0000ff00")
    assert specs(b)[0x1000] == "0000" + struct.pack("=I", 0x11223344).hex()
    applications = device.all("qp")[0]["id"]
    assert [flow["uses"][0] == applications for flow in flows] == [False, True, False, False]
    assert {(rule["backend"], rule["hits"], rule["bytes"]) for rule in nic.job.report()["rules"]} == {
        ("verbs", 5, 500)}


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
    (f"{VERBS} match bth.qp=1 then drop", "verbs on other_standin ingress: this back end has no 'bth.qp'"),
    (f"{VERBS} match roce then to vport=1", "a queue pair of the application's"),
    ("on other_standin egress match roce then tag 1", "'tag' is not valid on egress"),
    ("on other_standin ingress via mlx5 match roce then drop", "EOPNOTSUPP"),
    ("on absent0 ingress match roce then drop", "no such network or RDMA device"),
])
def test_refusals_name_rule_back_end_and_cause(nic, rule, cause):
    device = nic.apply(f"rule bad {rule}", status=1)
    assert "rule bad: " in nic.result.stderr and cause in nic.result.stderr
    assert device is None
