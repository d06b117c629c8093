# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope run --nic, and what the report says of each rank's NIC."""

import json
import re

import harness
import pytest
from lab import in_lab, lab  # noqa: F401
from nic.machine import Machine

ADDRESSED = ["ip link add name eth0 type veth peer name eth1", "ip addr add 10.7.0.1/24 dev eth0"]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "sys")


def as_rank(rank, size):
    return {"PMI_RANK": rank, "PMI_SIZE": size, "MPI_LOCALRANKID": rank, "PMI_JOBID": "job"}


def start(job, machine, terms, *wrapper, setup=(), **variables):
    return job.start(*machine.inside(*setup), *wrapper, harness.FISCOPE, "run", "--no-report",
                     "-o", job.dir, "--nic", terms, "env", hook=None, **variables)


def settings(job, process):
    return dict(re.findall(r"^(\w+)=(.*)", job.finish(process).stdout, re.M))


def devices(job, processes):
    return [settings(job, process)["FI_VERBS_DEVICE_NAME"] for process in processes]


def test_ranks_take_slingshot_nics(job, machine):
    machine.add_cxi("cxi0", "hsn0").add_cxi("cxi1", "hsn1")
    ranks = [start(job, machine, "link=cxi", **as_rank(rank, 2)) for rank in range(2)]
    assert [settings(job, rank)["FI_CXI_DEVICE_NAME"] for rank in ranks] == ["cxi0", "cxi1"]


def test_ranks_take_active_ports_in_turn(job, machine):
    machine.add("hca1").add("hca2", state="down").add("hca3").add("slow", gbps=10)
    ranks = [start(job, machine, "speed>=100", **as_rank(rank, 5)) for rank in range(5)]
    assert devices(job, ranks) == ["hca1", "hca3", "hca1", "hca3", "hca1"]


def test_ranks_bound_in_turn_spread_over_their_own_nodes(job, machine):
    cpus, env = machine.two_nodes()
    machine.add("a0").add("a1").add("b0", numa=1).add("b1", numa=1)
    chosen = devices(job, [start(job, machine, "numa=local", "taskset", "-c", cpus[rank % 2],
                                 **env, **as_rank(rank, 8)) for rank in range(8)])
    assert sorted(chosen[0::2]) == ["a0", "a0", "a1", "a1"]
    assert sorted(chosen[1::2]) == ["b0", "b0", "b1", "b1"]


@pytest.mark.parametrize("terms, unset", [("numa=local", {}), ("", {"MPI_LOCALRANKID": None})])
def test_unbound_and_unnumbered_ranks_spread(job, machine, terms, unset):
    _, env = machine.two_nodes()
    machine.add("a").add("b", numa=1).add("c", numa=-1)
    ranks = [start(job, machine, terms, **env, **as_rank(rank, 6) | unset) for rank in range(6)]
    assert sorted(devices(job, ranks)) == list("aabbcc")


def test_interface_is_named_only_if_it_has_an_address(job, machine):
    machine.add("hca1", link="eth", netdev="eth1").add("hca10", link="eth", netdev="eth0")
    env = settings(job, start(job, machine, "name=hca10", setup=ADDRESSED, FI_TCP_IFACE=None))
    assert (env["FI_VERBS_IFACE"], env["FI_TCP_IFACE"]) == ("eth0", "eth0")
    result = job.finish(start(job, machine, "name=hca1", setup=ADDRESSED))
    assert "FI_VERBS_IFACE" not in result.stdout
    assert "cannot tell it from hca10 port 1" in result.stderr


def test_refusals_and_advice(job, machine):
    machine.add("hca1").add("hca2").add("dead", state="down")
    refused = job.finish(start(job, machine, "name=dead"), status=1)
    assert "state=active removed dead port 1" in refused.stderr and not refused.stdout
    assert "did you mean numa?" in job.finish(start(job, machine, "nuna=0"), status=2).stderr
    assert not job.dir.exists()
    assert "after the launcher" in job.finish(start(job, machine, "link=ib")).stderr


def run_ranks(job, machine, cpus):
    """tcp's domain is called lo, so a device of that name is taken for its NIC."""
    for rank, cpu in enumerate(cpus):
        job.run(*machine.inside(), "taskset", "-c", cpu, harness.program("common/traffic"),
                "tcp;ofi_rxm", 1, 8, "tsend", **as_rank(rank, len(cpus)))
    report = job.report()
    return report, {f["id"]: f["text"] for f in report["findings"] if f["id"].endswith("-nic")}


def test_remote_and_crowded_nic_are_found(job, machine):
    cpus, _ = machine.two_nodes()
    machine.add("lo", numa=1).add("spare")
    report, findings = run_ranks(job, machine, [cpus[1], cpus[1], cpus[0]])
    assert [(nic["rank"], nic["name"], nic["port"], nic["numa"], nic["local"])
            for nic in report["nics"]] == [(0, "lo", 1, 1, True), (1, "lo", 1, 1, True),
                                           (2, "lo", 1, 1, False)]
    assert re.search("1 rank uses .* rank 2 .* on node 0, and lo is on node 1", findings["remote-nic"])
    assert re.search("the 3 on .* use lo, and leave 1 other", findings["crowded-nic"])
    assert re.search(r"lo/1 +1 +0-2\n", job.fiscope("report", job.dir).stdout)


def test_lesser_ports_are_not_missed(job, machine):
    cpus, _ = machine.two_nodes()
    machine.add("lo").add("dead", state="down").add("slow", gbps=25).add("office", link="eth")
    report, findings = run_ranks(job, machine, [cpus[0], f"{cpus[0]},{cpus[1]}"])
    assert len(report["nics"]) == 2 and not findings


@in_lab
def test_four_ranks_spread_over_two_devices(lab):
    mpi = harness.Mpi("openmpi")
    command = [*mpi.launcher(4, "rerouted", "verbs;ofi_rxm"), harness.FISCOPE, "run", "--no-report",
               "-o", lab.dir, "--nic", "name=rxe[01]", mpi.compile("fabtests/nic/pairs.c")]
    counters = "sleep 0.02; cat /sys/class/infiniband/rxe[012]/ports/1/hw_counters/rdma_sends"
    before = lab.shell(counters).stdout.split()
    lab.run(*command, hook=None)
    sent = [int(b) - int(a) for a, b in zip(before, lab.shell(counters).stdout.split())]
    # Two ranks on each, of 20 messages, and a few more that set the connections up.
    assert 40 <= sent[0] < 60 and 40 <= sent[1] < 60 and sent[2] == 0
    report = lab.report()
    assert {nic["rank"]: nic["name"] for nic in report["nics"]} == {
        0: "rxe0", 1: "rxe1", 2: "rxe0", 3: "rxe1"}
    assert "crowded-nic" not in report.finding_ids()


@in_lab
def test_real_sysfs_and_numa(lab):
    (port,) = json.loads(lab.run("taskset", "-c", 1, harness.FISCOPE, "nics", "--json",
                                 "numa=local", hook=None).stdout)
    assert {key: port[key] for key in ("name", "state", "link", "netdev", "numa")} == {
        "name": "rxe2", "state": "active", "link": "eth", "netdev": "n1", "numa": 1}
    assert {"provider": "verbs", "domain": "rxe2"} in port["domains"]
