# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The node is left as it was found. Each test has a network namespace of its own, and its rules
need nothing of the kernel but bpf and mirred."""

import harness
import pytest

RULE = "rule seen on w1 ingress match roce then mirror x0, to x1\n"
# start [WRAPPER...] leaves a job with the rules installed, in the process group $job.
PRELUDE = f"""
PATH={harness.FISCOPE.parent}:$PATH:/usr/sbin:/sbin
ip link add name w0 type veth peer name w1
ip link add name x0 type veth peer name x1
start() {{
    setsid env --default-signal=INT "$@" {harness.program("packet/holder")} shm await:. $steps await:never >out &
    job=$!
    trap 'kill -KILL -- -$job 2>/dev/null || :' EXIT
    until [ -s out ]; do kill -0 $job; sleep 0.05; done
}}
end() {{ kill -$1 -- -$job; wait $job || echo "status $?"; }}
"""


@pytest.fixture
def node(job):
    unshare = [harness.need_program("unshare"), "--map-root-user", "--net"]
    harness.need_program("tc")
    if job.run(*unshare, "true", hook=None, status=None).returncode:
        pytest.skip("this user may not make a network namespace")
    (job.cwd / "rules").write_text(RULE)
    return lambda script: job.run(*unshare, "bash", "-ec", PRELUDE + script, hook="perf;steer",
                                  FI_PROVIDER="shm", FI_STEER_RULES="rules").stdout


@pytest.mark.parametrize("wrapper, patience", [
    ("fiscope run --no-report --", ""),
    ("", "while tc qdisc show | grep -q clsact; do sleep 0.05; done")], ids=["run", "hook"])
def test_ctrl_c_leaves_nothing(node, wrapper, patience):
    out = node(f"""start {wrapper}; fiscope rules list; fiscope rules clear; end INT
                   {patience}
                   tc qdisc show""")
    assert "running job" in out and "Removed 0 rules on packets; kept 1" in out
    assert "status 130" in out and "clsact" not in out


def test_rules_return_after_the_job_closes_our_descriptors(node, job):
    """With the job's locks gone, the sweeper takes it for ended."""
    out = node("""
        steps="closefrom:3"; start 2>err
        until grep -q 'installed again' err; do kill -0 $job; sleep 0.05; done
        fiscope rules list; touch never; wait $job; tc qdisc show""")
    assert "running job" in out and "clsact" not in out


def test_leftovers_of_sigkill_are_listed_and_cleared_but_not_other_peoples(node):
    before, ours, after = node("""
        tc qdisc add dev w1 clsact
        tc filter add dev w1 ingress pref 49153 bpf bytecode '1,6 0 0 0'
        show() { tc qdisc show; tc filter show dev w1 ingress; }
        show; echo ==; start; end KILL; fiscope rules list; fiscope rules clear; echo ==; show
        """).split("==\n")
    assert "seen" in ours and "left over" in ours and "Removed 1 rule " in ours
    assert after == before and "pref 49153" in after


def test_refusal_takes_back_what_was_installed(node, job):
    (job.cwd / "half").write_text(RULE + "rule bad on w0 egress match roce then count")
    out = node("""
        tc qdisc add dev w0 ingress
        fiscope rules apply half 2>&1 || echo "status $?"
        setpriv --bounding-set -net_admin fiscope rules apply rules 2>&1 || echo "status $?"
        tc qdisc show""")
    assert "rule bad: tc on w0 egress: the device has an ingress qdisc" in out
    assert "rule seen: tc on w1 ingress: cannot add a clsact qdisc: no CAP_NET_ADMIN" in out
    assert out.count("status 1") == 2 and "qdisc clsact" not in out
