# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What is decided before anything is installed. Nothing here changes a device."""

import harness
import pytest

LO = "on lo ingress"


def dry_run(job, rules, status=0):
    (job.cwd / "rules").write_text(rules)
    return job.fiscope("rules", "apply", "--dry-run", "rules", status=status)


@pytest.mark.sanitized
def test_dry_run_shows_each_entry(job):
    out = dry_run(job, f"""
        rule a {LO} match roce then meter cir=1MiB, goto t
        rule b table t {LO} match eth.type=0x8915 then sample 1/8 drop
        rule c on mlx5_9 egress match ipv4.dst=10.0.0.1 then count, push_vlan 5""").stdout
    assert f"""lo ingress via tc
  rule a {LO} match roce then meter cir=1MiB, goto t
    table 0, IPv4: police, goto chain
    table 0, IPv6: police, goto chain
  rule b table t {LO} match eth.type=0x8915 then sample 1/8 drop
    table t, any frame: sample (drop)
mlx5_9 egress via mlx5
  rule c on mlx5_9 egress match ipv4.dst=10.0.0.1 then count, push_vlan 5
    table 0, IPv4: flow counter, push VLAN; misses the NIC's own RoCE frames
""" in out


@pytest.mark.parametrize("field", ["ipv4.src=10.0.0.1", "ipv6.dst=fd00::1", "udp.sport=1", "udp.dport=1"])
def test_rewrite_under_the_invariant_crc_needs_force(job, field):
    for action in (f"set {field}", f"sample 1/2 set {field}"):
        assert "invariant CRC" in dry_run(job, f"rule r {LO} match ip.ttl=1 then {action}", 1).stderr
    dry_run(job, f"rule r {LO} force match roce then set {field}")
    dry_run(job, f"rule r {LO} match udp.dport=53 then set {field}")


@pytest.mark.sanitized
@pytest.mark.parametrize("rule, cause", [
    (f"{LO} match eth.type=0x8915 roce then drop", "no frame has all its fields"),
    (f"{LO} match ipv4.src=10.0.0.1 then set ipv6.src=::1", "invariant CRC"),
    (f"{LO} match roce then to absent0", "no network device absent0"),
    (f"{LO} match roce then to vport=1", "a destination here is a network device"),
    ("on lo egress match roce then mirror lo", "would meet this rule again"),
    (f"{LO} match roce then sample 2/3 drop", "one frame in N"),
    (f"{LO} match roce then meter cir=1 cbs=1m", "274 s"),
    (f"{LO} match roce then encap l2 0102", "only 'encap vxlan'"),
    (f"{LO} match roce then " + ", ".join(["set ip.ttl=1"] * 16), "the kernel's 32 actions"),
    (f"{LO} offload match bth.qp=1 then drop", "cannot match bth"),
    (f"{LO} own-qps match roce then drop", "needs a job"),
    ("on absent0 ingress via tc match roce then drop", "no such network device"),
])
def test_tc_refusals(job, rule, cause):
    error = dry_run(job, f"rule bad {rule}", 1).stderr
    assert "rules:1:1: rule bad: tc on " in error and cause in error


def test_examples_of_the_manual(job):
    lines = (harness.TOP / "man/fiscope-packet.7").read_text().splitlines()
    rules = [line.replace("eth0", "lo").replace("eth1", "lo") for line in lines if line.startswith("rule ")]
    assert dry_run(job, "\n".join(rules)).stdout.count("\n  rule ") == len(rules) == 4


def test_limits(job):
    def hops(count):
        return "".join(f"rule r{n} table {n} {LO} match roce then goto {n + 1}\n"
                       for n in range(count)) + f"rule end table {count} {LO} match roce then count"

    def many(count):
        return "".join(f"rule r{n} {LO} match bth.qp={n} then count\n" for n in range(count))

    dry_run(job, hops(4))
    assert "up to 4 gotos" in dry_run(job, hops(5), 1).stderr
    dry_run(job, many(4096))
    assert "up to 4096 rules" in dry_run(job, many(4097), 1).stderr


def test_a_sandboxed_job_runs_on_without_its_packet_rules(job):
    (job.cwd / "rules").write_text(f"rule r {LO} match roce then count")
    told = job.traffic(hook="perf;steer", FI_STEER_RULES="rules", FI_SCOPE_SANDBOX=1).stderr
    assert "rules on packets are off" in told


def test_job_without_packet_rules_loads_no_back_end(job):
    (job.cwd / "rules").write_text("rule r match op=tsend then count")
    loaded = job.traffic(hook="perf;steer", FI_STEER_RULES="rules", LD_DEBUG="files").stderr
    assert "/steer.so" in loaded and "fiscope/packet-" not in loaded and "libmnl" not in loaded
    assert not list(job.dir.glob(".packet-*"))
