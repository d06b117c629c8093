# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope doctor --selftest: through tc in the lab, and through mlx5 against the stand-in."""

import harness
import pytest
from lab import in_lab, lab  # noqa: F401
from nic.machine import Machine
from packet.device_model import Device

GIDS = [("IB/RoCE v1", "fe80::1"), ("RoCE v2", "fe80::1"), ("IB/RoCE v1", "::ffff:0a07:0001"),
        ("RoCE v2", "::ffff:0a07:0001")]


def checks(output):
    """The text of each line, by its verdict and topic."""
    found = {}
    for line in output.splitlines()[:-1]:
        found.setdefault((line[:6].strip(), line[6:21].strip()), []).append(line[21:])
    return found


def selftest(job, device="mlx5_standin", status=0, **variables):
    machine = Machine(job.cwd / "sys").add("mlx5_standin", link="eth", netdev="eth0").add("mlx5_ib")
    machine.write("class/net/eth0/address", "02:00:00:00:00:01")
    machine.write("class/infiniband/mlx5_standin/fw_ver", "22.39.1002")
    for index, (kind, gid) in enumerate(GIDS):
        machine.write(f"class/infiniband/mlx5_standin/ports/1/gid_attrs/types/{index}", kind)
        machine.write(f"class/infiniband/mlx5_standin/ports/1/gids/{index}", gid)
    return job.run(*machine.inside(), "env", f"LD_PRELOAD={harness.program('packet/.libs/standin.so')}",
                   harness.FISCOPE, "doctor", "--selftest", device, hook=None, status=status,
                   STANDIN_LOG="calls", **variables)


@pytest.mark.sanitized
def test_on_mlx5(job):
    """The stand-in ends with another status if anything is left."""
    out = selftest(job).stdout
    found = checks(out)
    assert found["ok", "count"] == ["16 of 16 frames on egress", "16 of 16 frames on ingress"]
    assert found["ok", "capture"] == ["16 of 16 frames through verbs"]
    assert found["ok", "firmware"] == ["22.39.1002"] and ("ok", "pass on") in found
    assert "ipv4.dst=10.7.0.1" in found["ok", "install"][0] and out.endswith("passed.\n")
    (address,) = Device(job.cwd / "calls").all("ah")
    assert (address["gid_index"], address["to"][-8:]) == (3, "0a070001")


@pytest.mark.parametrize("lacks, topic, text", [
    ("anchors", "install", "Linux 6.0"), ("loopback-steering", "count", "0 of 16 frames on egress"),
    ("working-anchors", "pass on", "0 of 16 datagrams")])
def test_says_what_the_device_got_wrong(job, lacks, topic, text):
    out = selftest(job, status=1, STANDIN_LACKS=lacks).stdout
    assert text in checks(out)["FAIL", topic][0] and "For a bug report" in out


def test_refuses_infiniband(job):
    assert "need RoCE" in checks(selftest(job, "mlx5_ib", 1).stdout)["FAIL", "port"][0]


def test_suggests_a_device(job):
    assert "did you mean 'mlx5_ib'?" in selftest(job, "mlx5_id", 1).stderr


@in_lab
def test_on_soft_roce(lab):  # noqa: F811
    found = checks(lab.fiscope("doctor", "--selftest", "rxe0").stdout)
    assert found["ok", "count"] == ["16 of 16 frames on egress"]
    assert found["ok", "capture"] == ["16 of 16 frames through pcap"]
    assert "through tc" in found["ok", "install"][0] and "clsact" not in lab.shell("tc qdisc show").stdout
