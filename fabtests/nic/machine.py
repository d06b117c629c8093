# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Made-up machines: a sysfs tree, and namespaces of our own in which it stands in for /sys."""

import functools
import os
import subprocess
from pathlib import Path

import harness
import pytest

STATES = {"down": "1: DOWN", "init": "2: INIT", "active": "4: ACTIVE"}
LINKS = {"ib": "InfiniBand", "eth": "Ethernet"}


@functools.cache
def may_unshare():
    probe = "mount -t tmpfs none /sys/class && ip link add name v0 type veth peer name v1"
    path = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    return not subprocess.run(["unshare", "-rmn", "sh", "-c", probe], env=path).returncode


class Machine:
    def __init__(self, root: Path):
        self.root = root
        self.write("devices/system/node/possible", "0-1")
        (root / "class").mkdir()

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
        return file

    def add(self, name, port=1, state="active", gbps=100, link="ib", numa=0, netdev=None,
            soft=False):
        """An attribute that is None cannot be read."""
        device = f"class/infiniband/{name}"
        (self.root / device / f"ports/{port}").mkdir(parents=True)
        files = {f"ports/{port}/state": STATES.get(state), "device/numa_node": numa,
                 f"ports/{port}/rate": gbps and f"{gbps} Gb/sec (4X EDR)",
                 f"ports/{port}/link_layer": LINKS.get(link)}
        if soft:
            files["parent"] = netdev
        elif netdev and link == "ib":
            files[f"device/net/{netdev}/dev_port"] = port - 1
        else:
            files[f"ports/{port}/gid_attrs/ndevs/0"] = netdev
        for path, text in files.items():
            if text is not None:
                self.write(f"{device}/{path}", text)
        return self

    def add_cxi(self, name, netdev, numa=0, state="up"):
        device = f"class/cxi/{name}/device"
        self.write(f"{device}/numa_node", numa)
        self.write(f"{device}/net/{netdev}/operstate", state)
        self.write(f"{device}/net/{netdev}/speed", 200000 if state == "up" else -1)
        return self

    def two_nodes(self):
        """Puts one of our CPUs on each node. Returns them, and the variables that tell hwloc."""
        cpus = sorted(os.sched_getaffinity(0))[:2]
        if len(cpus) < 2:
            pytest.skip("two NUMA nodes need two CPUs")
        for node, cpu in enumerate(cpus):
            self.write(f"devices/system/node/node{node}/cpulist", cpu)
        return cpus, {"HWLOC_SYNTHETIC": f"pack:2 [numa] pu:1(indexes={cpus[0]},{cpus[1]})",
                      "HWLOC_THISSYSTEM": 1}

    def inside(self, *setup):
        """Words to put before a command. It sees this tree, and a network that setup makes."""
        harness.need_program("ip")
        if not may_unshare():
            pytest.skip("this kernel gives users no namespaces with veth")
        mounts = [f'mount --bind "$0/{part}" /sys/{part}'
                  for part in ("class", "devices/system/node")]
        script = ["PATH=$PATH:/usr/sbin:/sbin", *mounts, "ip link set lo up", *setup, 'exec "$@"']
        return ["unshare", "-rmn", "sh", "-ec", "; ".join(script), self.root]
