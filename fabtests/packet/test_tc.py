# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""tc rules on real RoCE frames, in the lab."""

import ipaddress
import json
import re
import signal
import struct
from collections import Counter

import harness
import pytest
from harness import FISCOPE
from lab import in_lab, lab  # noqa: F401

pytestmark = in_lab

# serve PORT COUNT leaves a plain verbs server waiting on rxe1; call PORT COUNT is its client.
PRELUDE = f"""
fiscope() {{ {FISCOPE} "$@"; }}
serve() {{
    taskset -c 0 stdbuf -oL ibv_rc_pingpong -d rxe1 -g 1 -s 64 -e -p $1 -n $2 >server$1 &
    until grep -q ":$(printf %04X $1) [0:]* 0A" /proc/net/tcp /proc/net/tcp6; do sleep 0.1; done
}}
call() {{ taskset -c 0 ibv_rc_pingpong -d rxe0 -g 1 -s 64 -e -p $1 -n $2 127.0.0.1 >client$1; }}
talk() {{ serve 18515 $1; call 18515 $1; wait $!; }}
device() {{
    ip link add "$@"
    echo 1 >/proc/sys/net/ipv6/conf/$1/disable_ipv6
    ip link set $1 up
}}
pair() {{
    device w0 type veth peer name w1
    echo 1 >/proc/sys/net/ipv6/conf/w1/disable_ipv6
    ip link set w1 up
}}
capture() {{
    tcpdump -Z root --immediate-mode -U -B 8192 -s 256 -i $1 -w $1.pcap "${{@:2}}" 2>$1.log &
    capturer=$!
    until grep -qs listening $1.log; do sleep 0.1; done
}}
end_capture() {{
    until grep -q poll /proc/$capturer/wchan; do sleep 0.1; done  # it has nothing left to write
    kill -INT $capturer; wait $capturer
}}
sent() {{ cat /sys/class/net/$1/statistics/tx_packets; }}
"""


@pytest.fixture
def node(lab):  # noqa: F811
    def script(text, rules="", **options):
        if rules:
            (lab.cwd / "rules").write_text(rules)
        return lab.shell(PRELUDE + text, **options)

    lab.script = script
    lab.read = lambda name: (lab.cwd / name).read_text()
    yield lab
    lab.shell("cd /sys/class/net; for d in tap few w0 vx; do [ ! -e $d ] || ip link del $d; done")


def listed(text):
    """The rows of 'fiscope rules list', by rule."""
    rows = [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]
    return {row[0]: {"owner": row[4], "hits": int(row[5].replace(",", ""))}
            for row in rows if len(row) == 7 and row[0] != "rule"}


def hits(text):
    return {name: row["hits"] for name, row in listed(text).items()}


def foreign_hits(text, priority):
    return int(re.search(rf"pref {priority} .*?Sent \d+ bytes (\d+) pkt", text, re.S)[1])


def decode(node, capture, *fields):
    words = [word for field in fields for word in ("-e", field)]
    out = node.host.run(harness.need_program("tshark"), "-r", capture, "-Y", "infiniband",
                        "-o", "ip.check_checksum:TRUE", "-T", "fields", *words, hook=None).stdout
    return Counter(tuple(line.split("\t")) for line in out.splitlines())


def assert_untouched(node):
    assert "clsact" not in node.shell("tc qdisc show").stdout


def test_count_tag_set_mirror_vlan_sample_goto_and_miss(node):
    node.script("""
        device tap type dummy; device few type dummy
        fiscope rules apply rules
        tc filter add dev v1 egress pref 60000 handle 7 fw action continue
        capture tap; talk 200; end_capture
        fiscope rules list >list; sent few >sampled
        tc -s filter show dev v1 egress >marked
        tc filter show dev v0 ingress >psample
        tc filter del dev v1 egress pref 60000
        fiscope rules clear""", """
        rule paint on rxe0 egress match roce then set ip.dscp=10, set ip.ttl=7, set eth.src=02:00:00:00:00:99
        rule a-rule-with-a-name-too-long-for-one-cookie on v1 ingress match roce then count
        rule sends on v1 ingress match bth.opcode=4 then count
        rule push on v1 ingress match roce then mirror tap, push_vlan 100 prio=3, mirror tap
        rule pop on v1 ingress match vlan.id=100 then set vlan.id=200, mirror tap, pop_vlan
        rule tagged on v1 ingress match vlan.id=200 then drop
        rule some on v1 ingress match roce then sample 1/4 mirror few, goto next
        rule skipped on v1 ingress match roce then drop
        rule acks table next on v1 ingress match bth.opcode=0x11 then miss
        rule rest table next on v1 ingress match roce then count
        rule label on v1 egress match bth.opcode=4 then tag 7
        rule probe on v0 ingress match roce then sample 1/8 mirror psample""")
    counts = hits(node.read("list"))
    frames = counts["a-rule-with-a-name-too-long-for-one-cookie"]
    assert counts["sends"] >= 200 and counts["acks"] >= 200
    assert counts["sends"] + counts["acks"] == frames == counts["paint"] == counts["pop"]
    assert counts["rest"] == counts["sends"]
    assert counts["skipped"] == counts["tagged"] == 0
    assert frames / 8 < int(node.read("sampled")) < frames / 2
    assert foreign_hits(node.read("marked"), 60000) == counts["label"] >= 200
    assert "sample rate 1/8 group 1" in node.read("psample") and counts["probe"] >= 400
    painted = ("10", "7", "02:00:00:00:00:99", "1")
    assert decode(node, "tap.pcap", "vlan.id", "vlan.priority", "ip.dsfield.dscp", "ip.ttl",
                  "eth.src", "ip.checksum.status") == {
        (*tag, *painted): frames for tag in [("", ""), ("100", "3"), ("200", "3")]}
    assert_untouched(node)


def test_redirect_and_tunnel_carry_a_connection(node):
    """One way goes through VXLAN on loopback and the other through a second wire."""
    node.script("""
        pair; device vx type vxlan external dstport 4789
        fiscope rules apply rules
        tc -batch - <<END
        filter add dev vx ingress pref 1 flower enc_key_id 7 action continue
        filter add dev vx ingress pref 60000 flower enc_key_id 7 action continue
        filter add dev vx ingress pref 60001 matchall action mirred egress redirect dev v0
END
        capture lo udp; talk 20; end_capture
        fiscope rules list >list; sent w0 >detoured
        tc -s filter show dev vx ingress >keys
        fiscope rules clear""", """
        rule wrap on v0 egress match roce ip.ttl=64 then set ip.ttl=63, encap vxlan id=7 src=127.0.0.1 dst=127.0.0.1, to vx
        rule unwrap on vx ingress match roce then decap
        rule out on v1 egress match roce ip.ttl=64 then set ip.ttl=63, to w0
        rule back on w1 ingress match roce then to v1""")
    counts = hits(node.read("list"))
    assert counts["wrap"] == counts["unwrap"] >= 40
    assert counts["out"] == counts["back"] == int(node.read("detoured")) >= 40
    assert decode(node, "lo.pcap", "vxlan.vni") == {("7",): counts["wrap"]}
    assert [foreign_hits(node.read("keys"), pref) for pref in (1, 60000)] == [counts["wrap"], 0]


def test_rule_on_one_qp_hits_that_connection_alone(node):
    node.script("""
        serve 18601 30; serve 18602 50
        qp=$(grep -o 'QPN 0x[0-9a-f]*' server18601)
        echo "rule one on v1 ingress match bth.qp=${qp#QPN } bth.opcode=4 then count" >>rules
        fiscope rules apply rules
        call 18602 50; fiscope rules list >before
        call 18601 30; fiscope rules list >after
        wait""", "rule all on v1 ingress match bth.opcode=4 then count\n")
    before, after = hits(node.read("before")), hits(node.read("after"))
    assert before["one"] == 0 and before["all"] >= 50
    assert after["one"] == after["all"] - before["all"] >= 30


def test_dropped_frames_never_arrive_and_do_not_livelock(node):
    """A livelocked sender cannot be killed. The kernel would call the redirect a drop, since
    its device is down."""
    cases = ["v1 ingress match roce then drop", "v0 egress match roce then drop",
             "v0 egress match roce then to tap"]
    for n, case in enumerate(cases):
        (node.cwd / f"rules{n}").write_text(f"rule cut on {case}")
    out = node.script("""
        ip link add tap type dummy
        counter() { read value </sys/class/infiniband/$1/ports/1/hw_counters/$2; }
        counter rxe1 rcvd_pkts; received=$value
        for n in 0 1 2; do
            fiscope rules apply rules$n >/dev/null
            counter rxe0 completer_retry_err; enough=$((value + 3))
            serve 1870$n 1; server=$!
            ibv_rc_pingpong -d rxe0 -g 1 -s 64 -e -p 1870$n -n 1 127.0.0.1 >/dev/null &
            until [ $value -ge $enough ]; do sleep 0.1; counter rxe0 completer_retry_err; done
            kill $! $server; wait
            fiscope rules list >list$n
        done
        counter rxe1 rcvd_pkts; echo $((value - received))""").stdout
    assert int(out) == 0
    assert all(hits(node.read(f"list{n}"))["cut"] >= 3 for n in range(len(cases)))


def frame(version=4, tos=0, ttl=64, src=1, sport=1, dport=4791, opcode=4, qp=0x11, vlan=None,
          options=b"", fragment=0, protocol=17, eth_src=1, eth_dst=2):
    udp = struct.pack("!4HB3xII", sport, dport, 20, 0, opcode, qp, 0)
    if version == 4:
        ip = struct.pack("!BBHHHBBHII", 0x45 + len(options) // 4, tos, 40 + len(options), 0, fragment,
                         ttl, protocol, 0, 0x0a000000 + src, 0x0a000102) + options
    else:
        ip = struct.pack("!IHBB", 6 << 28 | tos << 20, 20, protocol, ttl) + b"".join(
            (ipaddress.ip_address("fd00::") + n).packed for n in (src, 0x102))
    tag = b"" if vlan is None else struct.pack("!HH", 0x8100, vlan)
    return (struct.pack("!B4xBB4xB", 2, eth_dst, 2, eth_src) + tag +
            struct.pack("!H", 0x800 if version == 4 else 0x86dd) + ip + udp).hex()


FRAMES = [frame(), frame(6), frame(tos=0x29), frame(6, tos=0x2a), frame(ttl=9), frame(6, ttl=9),
          frame(src=0x85), frame(6, src=0x85), frame(sport=77), frame(dport=53), frame(vlan=0x6064),
          frame(6, vlan=5), frame(options=bytes([1] * 8), qp=0x123456), frame(6, qp=0x123456),
          frame(fragment=5), frame(protocol=6), frame(opcode=0x11), frame(eth_src=9),
          frame(eth_dst=0x19)]
# Which of those each must match.
TERMS = {
    "roce": set(range(19)) - {9, 14, 15}, "ip.dscp=10": {2, 3}, "ip.ecn=1": {2}, "ip.ecn=2": {3},
    "ip.ttl=9": {4, 5}, "ipv4.src=10.0.0.128/25": {6}, "ipv6.src=fd00::80/121": {7},
    "ipv4.dst=10.0.1.2 udp.sport=77": {8}, "ipv6.dst=fd00::102": {1, 3, 5, 7, 11, 13},
    "udp.dport=53": {9}, "vlan.id=100": {10}, "vlan.prio=3 roce": {10}, "vlan.id=0": set(),
    "vlan.id=5 eth.type=0x86dd": {11}, "eth.src=02:00:00:00:00:09": {17},
    "eth.dst=02:00:00:00:00:10/44": {18}, "bth.qp=0x123456": {12, 13}, "bth.opcode=0x11": {16},
}


def test_every_field_in_software_and_as_offered_to_hardware(node):
    """Frame N is sent N + 1 times, so a wrong frame is seldom taken for the right one."""
    frames = " ".join(f for n, f in enumerate(FRAMES) for _ in range(n + 1))
    inject = f"{harness.program('packet/inject')} w0 {frames}"
    expected = {f"r{n}": sum(i + 1 for i in wanted) for n, wanted in enumerate(TERMS.values())}
    rules = "".join(f"rule r{n} on w1 ingress match {terms} then count\n"
                    for n, terms in enumerate(TERMS))
    # An offloaded rule ends a frame's way, so those are tried in an order, with roce last.
    offered = [n for n, terms in enumerate(TERMS) if "bth" not in terms and n not in (0, 8, 11)] + [0]
    (node.cwd / "offered").write_text("".join(
        f"rule r{n} on w1 ingress offload match {list(TERMS)[n]} then tag 1\n" for n in offered))
    result = node.script(f"""
        pair; fiscope rules apply rules; {inject}; fiscope rules list >list
        fiscope rules apply offered; {inject}; fiscope rules list >flower
        tc filter show dev w1 ingress >kinds""", rules)
    assert hits(node.read("list")) == expected
    left, expected = set(range(len(FRAMES))), {}
    for n in offered:
        taken = list(TERMS.values())[n] & left
        expected[f"r{n}"], left = sum(i + 1 for i in taken), left - taken
    assert hits(node.read("flower")) == expected
    assert " flower " in node.read("kinds") and " bpf " not in node.read("kinds")
    assert "did not offload it" in result.stderr


def test_forced_and_harmless_rewrites(node):
    node.script(f"""
        pair; device tap type dummy; fiscope rules apply rules
        capture tap; {harness.program('packet/inject')} w0 {frame()} {frame(6)}; end_capture""", """
        rule four on w1 ingress force match roce then set ipv4.src=10.7.0.0/16
        rule six on w1 ingress force match roce then set ipv6.dst=fd00::9
        rule both on w1 ingress force match roce then set udp.sport=99, set ip.ecn=3, mirror tap""")
    assert set(decode(node, "tap.pcap", "ip.src", "ipv6.dst", "udp.srcport", "ip.dsfield.ecn",
                      "ipv6.tclass.ecn", "ip.checksum.status")) == {
        ("10.7.0.1", "", "99", "3", "", "1"), ("", "fd00::9", "99", "", "3", "")}


def test_ingress_meter_causes_retries_that_the_report_shows(node):
    (node.cwd / "rules").write_text(
        "rule paced on rxe1 ingress match bth.opcode=4 then meter cir=1ops cbs=2")
    before = node.hw_counter("rxe0", "completer_retry_err")
    node.pingpong(count=8, hook="perf;steer", FI_STEER_RULES="rules")
    retries = node.hw_counter("rxe0", "completer_retry_err") - before
    (rule,) = node.report()["rules"]
    assert retries >= 2
    assert (rule["name"], rule["backend"], rule["status"]) == ("paced", "tc", "installed")
    assert rule["install_ns"] > 0 and rule["hits"] >= 8 + 2
    text = node.host.fiscope("report", node.dir).stdout
    assert "paced" in text and "completer_retry_err" in text
    assert_untouched(node)


def holder(node, *steps):
    return node.start(harness.program("packet/holder"), "shm", *steps, hook="perf;steer",
                      FI_PROVIDER="shm", FI_STEER_RULES="rules")


def await_steps(process, count):
    harness.wait_until(lambda: process.stdout().count("\n") >= count or process.poll(), 120)


def test_ranks_share_one_install_and_count_each_frame_once(node):
    burst = f"{harness.program('packet/inject')} w0 {' '.join([frame()] * 10)}"
    rule = "rule paced on w1 ingress match ipv4.dst=10.0.1.2 then meter {}, mirror tap"
    node.script("pair; device tap type dummy", rule.format("cir=1 cbs=120"))
    first = holder(node, "await:.", "await:end1")
    await_steps(first, 1)
    second = holder(node, "await:.", "await:change", rule.format("off"), "await:end2")
    await_steps(second, 1)
    shown = node.shell(f"{burst}; tc filter show dev w1 ingress; : >end1").stdout
    assert shown.count(" handle ") == 1
    node.finish(first)
    passed = int(node.script(f"{burst}; sent tap; : >change").stdout)
    assert 2 <= passed <= 6  # a full bucket holds three frames
    await_steps(second, 3)
    assert int(node.script(f"{burst}; sent tap; : >end2").stdout) == passed + 10
    assert node.finish(second).stdout == "ok\n" * 4
    (found,) = node.report()["rules"]
    assert (found["hits"], found["bytes"]) == (30, 30 * len(frame()) // 2)
    assert_untouched(node)


def test_own_qps_leaves_a_strangers_connection_alone(node):
    """One rank installs the rules and follows the queue pair of another, whose connection lasts
    until it has been found."""
    def own_hits():
        report = json.loads(node.fiscope("report", "--json", node.dir).stdout)
        return sum(rule["hits"] for rule in report["rules"] if rule["name"] == "own")

    (node.cwd / "rules").write_text("""
        rule all on rxe1 ingress match bth.opcode=4 then count
        rule own on rxe1 ingress own-qps match bth.opcode=4 then count""")
    rank = holder(node, "await:.", "await:end")
    await_steps(rank, 1)
    node.script("talk 15")
    assert own_hits() == 0
    sides = node.start_pingpong(count=10**8, hook=None,
                                server={"hook": "perf;steer", "FI_STEER_RULES": "rules"})
    harness.wait_until(lambda: own_hits() >= 10, 120)
    for side in sides:
        side.send_signal(signal.SIGKILL)
        node.finish(side, status=None)
    (node.cwd / "end").touch()
    node.finish(rank)
    counts = {rule["name"]: rule["hits"] for rule in node.report()["rules"]}
    assert 10 <= counts["own"] <= counts["all"] - 15


def test_soft_roce_refuses_verbs_and_mlx5(node):
    for backend in ("verbs", "mlx5"):
        (node.cwd / backend).write_text(f"rule bad on rxe1 ingress via {backend} match roce then drop")
    errors = node.script("fiscope rules apply verbs || fiscope rules apply mlx5", status=1).stderr
    assert re.search("rule bad: verbs on rxe1 ingress: .*driven by mlx4 or mlx5", errors)
    assert re.search("rule bad: mlx5 on rxe1 ingress: .*EOPNOTSUPP", errors)
