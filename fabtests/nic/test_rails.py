# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Traffic by rail over tcp, on two interfaces in a network namespace; GPU memory on the mock."""

import re
import shlex

import harness
import pytest
from functional.transcripts import TEST_PLUGINS
from nic.machine import Machine

NETWORK = ["ip link add name rail0 type veth peer name rail1",
           *(f"ip addr add 10.7.{n}.1/24 dev rail{n}; ip link set rail{n} up" for n in range(2)),
           "until ip link show rail0 | grep -q 'state UP'; do sleep 0.05; done"]


def run(job, count, size, used=2, domains=("rail0", "rail1"), ranks=2, rules=None, late=0, preload="", **variables):
    """Each rank starts `late` seconds after the one before."""
    rank = shlex.join(map(str, ["env", f"LD_PRELOAD={preload}", harness.program("nic/rails"),
                                "tcp;ofi_rxm", count, size, used, *domains]))
    script = f"""for rank in $(seq 0 {ranks - 1}); do PMI_RANK=$rank {rank} & pids="$pids $!"; sleep {late}; done
                 for pid in $pids; do wait $pid; done"""
    (job.cwd / "rules").write_text(rules or "")
    job.run(*Machine(job.cwd / "sys").inside(*NETWORK), "sh", "-ec", script, PMI_SIZE=ranks, PMI_JOBID="job",
            hook="perf;steer" if rules else "perf", FI_STEER_RULES="rules", FI_TCP_IFACE=None,
            FI_PERF_SAMPLE=1, **variables)
    return job.report()


def about_rails(report):
    return {one["id"]: one for one in report["findings"] if "rail" in one["id"]}


@pytest.mark.sanitized
@pytest.mark.parametrize("libfabric", ["1.17", "2.6"])
def test_each_rail_and_each_target_is_counted(job, libfabric):
    report = run(job, 40, 1000, libfabric=libfabric)
    assert [(rail["rank"], rail["name"], rail["transmits"], rail["transmitted_bytes"], rail["share"],
             rail["announced_writes"]) for rail in report["rails"]] == [
        (rank, f"rail{n}", 20, 20000, 0.5, 10) for rank in range(2) for n in range(2)]
    assert report["remote_writes"] == [
        {"rank": rank, "writes": 40, "bytes": 40000, "announced": 20} for rank in range(2)]
    assert not about_rails(report)
    text = job.fiscope("report", job.dir).stdout
    assert "Traffic by rail" in text and "Writes from peers" in text and "kind of memory" not in text


def test_slow_rail_is_blamed_on_the_rank_that_is_slow_to_all(job):
    report = run(job, 40, 1000, ranks=3, rules="""
        rule out match op=writemsg domain=rail1 rank=1 then delay 20ms
        rule in match op=writemsg domain=rail1 peer.rank=1 then delay 30ms""")
    finding = about_rails(report)["slow-rail"]
    assert finding["ranks"] == [1]
    assert re.search(r"Rank 1 has a slow rail: on rail1 .*1 more peer\) took .*, against .* on rail0", finding["text"])


def test_a_rail_whose_first_transmits_are_quick_is_slow_by_its_mean(job):
    """So it is over tcp, which completes the first transmits into its socket's buffer."""
    report = run(job, 400, 1000, rules="rule out match op=writemsg domain=rail1 rank=1 nth>20 then delay 12ms")
    assert "Rank 1 has a slow rail: on rail1 its mean fi_writemsg" in about_rails(report)["slow-rail"]["text"]


def test_idle_rail(job):
    """Rank 0 waits for rank 1 before it opens its second rail, and for longer than they transmit."""
    finding = about_rails(run(job, 64, 1 << 20, used=1, late=1))["idle-rail"]
    assert "endpoint on rail1, but transmitted 0 B there and 64" in finding["text"]
    assert sorted(finding["ranks"]) == [0, 1]


@pytest.mark.parametrize("striping", [None, 1])
def test_mpich_has_an_idle_rail_only_if_it_was_told_to_use_them_all(job, striping):
    """MPICH takes two veth devices for one NIC, so the traffic is ours, in a process that has it loaded."""
    report = run(job, 64, 1 << 20, used=1, preload=harness.conda("mpich") / "lib/libmpi.so",
                 MPIR_CVAR_CH4_OFI_ENABLE_MULTI_NIC_STRIPING=striping)
    assert ("idle-rail" in about_rails(report)) == bool(striping)


@pytest.mark.parametrize("domains", [("-rail1", "rail0"), ("rail0", "-rail1")])
def test_a_probed_nic_is_no_idle_rail(job, domains):
    assert not about_rails(run(job, 64, 1 << 20, used=1, domains=domains))


def test_one_rail_gets_no_table(job):
    job.traffic()
    assert [rail["transmits"] for rail in job.report()["rails"]] == [10]
    assert "rail" not in job.fiscope("report", job.dir).stdout.replace(str(job.cwd), "")


@pytest.mark.sanitized
def test_gpu_memory_is_apart_from_the_hosts(job):
    for rank in range(2):
        job.run(harness.program("nic/gpu_memory"), FI_PROVIDER_PATH=TEST_PLUGINS, PMI_RANK=rank, PMI_SIZE=2,
                PMI_JOBID="job")
    assert [tuple(row.values()) for row in job.report()["memory"]] == [
        ("host", None, [0, 1], 4, 2 * 4196), ("cuda", 0, [0, 1], 2, 2 << 20), ("cuda", 3, [0, 1], 4, 3 << 20),
        ("rocr", 0, [0, 1], 2, 128)]
    assert re.search(r"cuda +3 +0-1 +4 +3(\.0+)? MiB", job.fiscope("report", job.dir).stdout)
