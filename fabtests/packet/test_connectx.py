# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs by itself on a machine with a ConnectX Ethernet port, and is skipped on any other.

The rules match only frames of the local experimental type between two made-up addresses,
or RoCE that the port sends to itself.
"""

import os
import re
import signal
from pathlib import Path

import harness
import pytest

TERMS = "eth.src=02:66:69:73:63:01 eth.dst=02:66:69:73:63:02 eth.type=0x88b5"
FRAME = "026669736302" "026669736301" "88b5" + "00" * 50
FRAMES = 25


def connectx_ports():
    return [(port.parents[1].name, port.name, (port / "gid_attrs/ndevs/0").read_text().strip())
            for port in sorted(Path("/sys/class/infiniband").glob("*/ports/*"))
            if "mlx5" in (port.parents[1] / "device/driver").resolve().name
            and (port / "link_layer").read_text().startswith("Ethernet")
            and "ACTIVE" in (port / "state").read_text()]


def connectx_port():
    if not (ports := connectx_ports()):
        pytest.skip("there is no active ConnectX Ethernet port")
    if os.geteuid():
        pytest.skip("rules on a ConnectX need root")
    return ports[0]


@pytest.mark.xdist_group("connectx")
@pytest.mark.parametrize("direction, backend, actions, hits", [
    ("egress", "mlx5", "count, drop", FRAMES),
    ("egress", "mlx5", "set eth.dst=02:66:69:73:63:03, push_vlan 5, drop", FRAMES),
    ("egress", "mlx5", "meter cir=1MiB, drop", FRAMES),
    ("egress", "verbs", "count, drop", FRAMES),
    ("ingress", "mlx5", "tag 7, drop", None),
    ("ingress", "verbs", "count, drop", None)])
def test_on_hardware(job, direction, backend, actions, hits):
    """Frames that are sent are dropped before they reach the wire; on ingress none is sent."""
    device, port, netdev = connectx_port()
    (job.cwd / "rules").write_text(
        f"rule probe on {device} {direction} via {backend} port {port} match {TERMS} then {actions}")
    command = job.start(harness.FISCOPE, "rules", "apply", "rules", hook=None)
    assert "end it with Ctrl-C" in command.stderr.readline(), command.args
    if hits:
        job.run(harness.program("packet/inject"), netdev, *[FRAME] * FRAMES, hook=None)
    command.send_signal(signal.SIGINT)
    last_row = re.split(r"\s{2,}", job.finish(command).stdout.strip().splitlines()[-1].strip())
    assert (last_row[0], last_row[2], int(last_row[4])) == ("probe", backend, hits or 0)


@pytest.mark.xdist_group("connectx")
def test_selftest_on_hardware(job):
    job.fiscope("doctor", "--selftest", connectx_port()[0])
