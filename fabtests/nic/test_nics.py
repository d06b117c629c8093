# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope nics and its library, on a made-up machine with two NUMA nodes and four NICs."""

import json
import random
import re
import shutil
import subprocess

import harness
import pytest
from nic.machine import Machine

ALL = "mlx4_0/1 mlx4_0/2 mlx5_1/1 mlx5_2/1 mlx5_10/1"


@pytest.fixture
def machine(tmp_path):
    return (Machine(tmp_path / "sys")
            .add("mlx5_10", gbps=200, numa=1, netdev="ib10")
            .add("mlx5_2", link="eth", numa=1, netdev="eth2")
            .add("mlx5_1", netdev="ib1")
            .add("mlx4_0", gbps=56, netdev="ib4")
            .add("mlx4_0", port=2, state="down", gbps=2.5, netdev="ib5"))


def listing(job, machine, *terms, wrapper=(), **options):
    return job.run(*wrapper, harness.FISCOPE, "nics", "--json", "--sysfs", machine.root, *terms,
                   hook=None, **options)


def found(*arguments, **options):
    ports = json.loads(listing(*arguments, **options).stdout)
    return " ".join(f"{port['name']}/{port['port']}" for port in ports)


@pytest.mark.sanitized
@pytest.mark.parametrize("terms, expected", [
    ("", ALL),
    ("name=mlx5_.*", "mlx5_1/1 mlx5_2/1 mlx5_10/1"),
    ("name=mlx5_1", "mlx5_1/1"),
    ("name=^mlx5_(1|10)$", "mlx5_1/1 mlx5_10/1"),
    ("name=mlx5_[0-9,]{2,3},port=1", "mlx5_10/1"),
    ("name=mlx5_2,name=mlx4_0", "mlx4_0/1 mlx4_0/2 mlx5_2/1"),
    ("port=2", "mlx4_0/2"),
    ("speed>=100", "mlx5_1/1 mlx5_2/1 mlx5_10/1"),
    ("speed=100", "mlx5_1/1 mlx5_2/1"),
    ("speed=2.5,speed>=200G", "mlx4_0/2 mlx5_10/1"),
    ("link=eth", "mlx5_2/1"),
    ("link=InfiniBand, numa = 1", "mlx5_10/1"),
    ("numa=0,numa=1", ALL),
    ("state=down", "mlx4_0/2"),
    ("netdev=ib[45]", "mlx4_0/1 mlx4_0/2"),
    ("nth=1", "mlx4_0/2"),
    ("nth_device=1", "mlx5_1/1"),
    ("nth_device=0,nth=1", "mlx4_0/2"),
    ("nth=0,nth=2,name=mlx5_.*", "mlx5_1/1 mlx5_10/1"),
    ("name=mlx5_.*,port=1,speed>=100,link=ib,numa=1,nth=0", "mlx5_10/1"),
])
def test_filter(job, machine, terms, expected):
    assert found(job, machine, terms) == expected


@pytest.mark.sanitized
def test_slingshot_nics(job, machine):
    machine.add_cxi("cxi0", "hsn0", numa=1).add_cxi("cxi1", "hsn1", state="down")
    assert json.loads(listing(job, machine, "link=cxi").stdout) == [
        {"name": "cxi0", "port": 1, "state": "active", "gbps": 200, "link": "cxi", "numa": 1,
         "netdev": "hsn0", "domains": None},
        {"name": "cxi1", "port": 1, "state": "down", "gbps": None, "link": "cxi", "numa": 0,
         "netdev": "hsn1", "domains": None}]
    shutil.rmtree(machine.root / "class/infiniband")
    assert found(job, machine) == "cxi0/1 cxi1/1"


def test_a_bond_is_as_fast_as_its_links_together(job, machine):
    machine.add("mlx5_bond_0", link="eth", netdev="bond0")
    machine.write("class/net/bond0/bonding/slaves", "eth0 eth1")
    for netdev in "bond0", "eth2":
        machine.write(f"class/net/{netdev}/speed", 200000)
    assert found(job, machine, "link=eth,speed=200") == "mlx5_bond_0/1"


def test_attributes(job, machine):
    assert json.loads(listing(job, machine, "port=2").stdout) == [
        {"name": "mlx4_0", "port": 2, "state": "down", "gbps": 2.5, "link": "ib", "numa": 0,
         "netdev": "ib5", "domains": None}]
    rows = job.fiscope("nics", "--sysfs", machine.root).stdout.splitlines()
    assert rows[4].split() == "mlx5_2 1 active 100 Gb/s eth eth2 1 -".split()


@pytest.mark.sanitized
def test_unreadable_attribute_fails_only_its_filter(job, machine):
    machine.add("blank", state=None, gbps=None, link=None, numa=None)
    machine.write("class/infiniband/portless/node_type", "1: CA")
    assert json.loads(listing(job, machine, "name=blank").stdout) == [
        dict.fromkeys(["state", "gbps", "link", "numa", "netdev", "domains"])
        | {"name": "blank", "port": 1}]
    for terms in "speed>=0", "numa=0,numa=1", "link=ib,link=eth", "netdev=.*":
        assert found(job, machine, terms) == ALL


def test_soft_device_lies_where_its_netdev_does(job, machine):
    machine.add("rxe0", link="eth", numa=None, netdev="eth9", soft=True)
    machine.write("class/net/eth9/device/numa_node", 1)
    assert found(job, machine, "numa=1,netdev=eth9") == "rxe0/1"


@pytest.mark.sanitized
def test_no_match_says_which_term_removed_which_port(job, machine):
    result = listing(job, machine, "name=mlx5_.*,speed>=200,speed=1,numa=0", status=1)
    assert json.loads(result.stdout) == []
    assert re.findall(r"(\S+) removed (\w+) port (\d)", result.stderr) == [
        ("name=mlx5_.*", "mlx4_0", "1"), ("name=mlx5_.*", "mlx4_0", "2"),
        ("speed>=200,speed=1", "mlx5_1", "1"), ("speed>=200,speed=1", "mlx5_2", "1"),
        ("numa=0", "mlx5_10", "1")]


def test_no_ports_and_no_tree(job, tmp_path):
    empty = Machine(tmp_path / "sys")
    assert "no RDMA port was found in" in listing(job, empty, status=1).stderr
    shutil.rmtree(empty.root)
    assert "No such file" in listing(job, empty, status=1).stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("terms, cause", [
    ("sped=1", "did you mean speed?"), ("mlx5_0", "a term starts with"), ("port=1,", "starts with"),
    ("speed", "quote it"), ("speed>100", ">="), ("port>=1", "followed by ="), ("port=", "missing"),
    ("port=-1", "whole number"), ("nth=99999999999999999999", "whole number"),
    ("numa=near", "or local"), ("speed=fast", "Gb/s"), ("speed=1e9", "Gb/s"),
    ("link=wifi", "ib, eth or cxi"), ("state=up", "active"), ("name=mlx[", "not a regular expression"),
    ("name=*", "write .*"), (r"name=mlx5_\d", "[0-9]"), ("name=a{99}", "too complex"),
    ("name=a{9}{9}{9}", "a repeat must"), ("name=(a+)+", "group"), ("name=" + "a" * 300, "longer"),
    ("port=1," * 64 + "port=1", "64 terms"), pytest.param("x" * 5000, "4096 bytes", id="long"),
])
def test_bad_filter(job, machine, terms, cause):
    assert cause in listing(job, machine, terms, status=2).stderr


def test_random_filters_agree_with_a_model(job, machine):
    ports = json.loads(listing(job, machine).stdout)
    choices = {"port=1": lambda p: p["port"] == 1, "port=2": lambda p: p["port"] == 2,
               "speed>=100": lambda p: p["gbps"] >= 100, "speed=56": lambda p: p["gbps"] == 56,
               "link=ib": lambda p: p["link"] == "ib", "link=eth": lambda p: p["link"] == "eth",
               "numa=0": lambda p: p["numa"] == 0, "numa=1": lambda p: p["numa"] == 1}
    dice = random.Random(9)
    for _ in range(40):
        terms, nth = dice.sample(sorted(choices), dice.randint(1, 5)), dice.randrange(3)
        kinds = [[term for term in terms if term[:4] == kind[:4]] for kind in terms]
        left = [p for p in ports if all(any(choices[t](p) for t in kind) for kind in kinds)]
        result = listing(job, machine, ",".join([f"nth={nth}", *terms]), status=None)
        assert json.loads(result.stdout) == left[nth:nth + 1], terms
        assert result.returncode == (len(left) <= nth)


def test_local_follows_the_binding(job, machine):
    cpus, env = machine.two_nodes()
    machine.add("nowhere", numa=-1)

    def near(cpu_list, terms=""):
        return found(job, machine, "numa=local" + terms, wrapper=["taskset", "-c", cpu_list], **env)

    assert near(cpus[0]) == "mlx4_0/1 mlx4_0/2 mlx5_1/1"
    assert near(cpus[1]) == "mlx5_2/1 mlx5_10/1"
    assert near(f"{cpus[0]},{cpus[1]}") == ALL + " nowhere/1"
    assert near(cpus[0], ",link=eth") == "mlx5_2/1", "the nearest, where none is local"
    assert near(cpus[0], ",speed=2.5,speed=200") == "mlx4_0/2 mlx5_10/1", "past a dead port"


def test_domains_on_each_port(job, tmp_path):
    machine = Machine(tmp_path / "sys").add("rxe0", link="eth", netdev="lo", soft=True).add("other")
    command = [*machine.inside(), harness.FISCOPE, "nics"]
    other, rxe0 = json.loads(job.run(*command, "--json", hook=None).stdout)
    assert {"provider": "tcp", "domain": "lo"} in rxe0["domains"] and other["domains"] == []
    assert "tcp:lo" in job.run(*command, hook=None).stdout


def test_installed_library(job, machine):
    flags = job.run("pkg-config", "--cflags", "--libs", "fiscope-nic", hook=None,
                    PKG_CONFIG_PATH=harness.PREFIX / "lib/pkgconfig").stdout.split()
    job.run("gcc", "-std=c99", "-Wall", "-Werror", "-o", "list", harness.TOP / "fabtests/nic/list.c",
            *flags, hook=None)
    assert job.run("./list", machine.root, "link=ib", "link=", "numa=1").stdout.splitlines() == [
        "4 ", "-22 'link=': the value is missing", "1 ", "mlx5_10/1 200000", "mlx4_0/1 fails numa=1",
        "mlx4_0/2 fails numa=1", "mlx5_1/1 fails numa=1", "mlx5_2/1 fails link=ib"]
    for binary in job.cwd / "list", harness.FISCOPE:
        assert b"libfabric" not in subprocess.check_output(["ldd", binary])
    exported = job.run("nm", "-Dj", "--defined-only", harness.PREFIX / "lib/libfiscope-nic.so").stdout
    assert all(name.lower().startswith("fiscope_nic") for name in exported.split())
