# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The public interfaces, as a hook and programs that are built against the installed headers see them."""

import errno
import json
import re
import shlex
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, HOOK_DIR, LIBFABRICS, PREFIX, TOP
from nic.machine import Machine

HERE = Path(__file__).parent
RXM = "tcp;ofi_rxm"
ROUNDS, TICKS = 6000, 50
INNER, TIMED = 2, 4
SOME_CALLS, COMPLETIONS = 2, 8
EXACT, AMBIGUOUS, UNMATCHED, REMOTE, ABANDONED = range(5)
RULE, NOTE, COUNTER, NAME, CONNECTION = range(5)
ANY_SOURCE = 2**64 - 1


def compile_c(output, *arguments):
    sanitizers = re.findall(r"-fsanitize=\S+", (BUILD / "arguments").read_text())
    fabric = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "--libs", "libfabric"], text=True))
    subprocess.run(["cc", "-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", *sanitizers,
                    f"-I{PREFIX}/include", f"-I{TOP}", "-o", output, *arguments, f"-L{PREFIX}/lib",
                    f"-Wl,-rpath,{PREFIX}/lib", *fabric], check=True)
    return output


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp("witness")
    compile_c(directory / "libwitness-fi.so", "-shared", "-fPIC", HERE / "witness.c", "-Wl,-z,nodelete", "-lfiscope")
    compile_c(directory / "client", HERE / "client.c", TOP / "fabtests/common/rig.c")
    return directory


class Lines(list):
    """What the client and the hook printed."""

    def all(self, kind, /, **members):
        return [line for line in self if line["is"] == kind and members.items() <= line.items()]

    def one(self, kind, /, **members):
        found = self.all(kind, **members)
        assert len(found) == 1, f"{members} among " + "\n".join(map(str, self.all(kind)))
        return found[0]


@pytest.fixture
def watch(job, built):
    def run(scene, provider="shm", hook="witness", status=0, **variables):
        result = job.run(built / "client", scene, provider, hook=hook, status=status,
                         FI_PROVIDER_PATH=f"{built}:{HOOK_DIR}", **variables)
        lines = Lines(map(json.loads, result.stdout.splitlines()))
        lines.stderr = result.stderr
        return lines
    return run


@pytest.mark.sanitized
@pytest.mark.parametrize("hook, libfabric", [
    ("witness", LIBFABRICS[0]), ("perf;trace;steer;sniff;witness", LIBFABRICS[-1]), ("perf;witness", LIBFABRICS[0])])
def test_calls_and_their_completions(watch, hook, libfabric):
    saw = watch("transfers", RXM, hook, libfabric=libfabric, WITNESS_SAMPLING=1)
    client, region = saw.one("client"), saw.one("region")
    out, into, (first, second, shared) = client["out"], client["in"], client["contexts"]
    ep_a, ep_b = (line["id"] for line in saw.all("ini", by="fi_endpoint"))
    peer_a, peer_b = (saw.all("peer", address=saw.one("event", kind=NAME, obj=ep)["address"])[0]["id"]
                      for ep in (ep_a, ep_b))
    to_b = dict(obj=ep_a, addr=client["b"], peer=peer_b, same_peer=1)
    from_a = dict(obj=ep_b, addr=client["a"], peer=peer_a, same_peer=1)
    for call, completion in [
        (dict(op="fi_tsend", len=40, tag=1, context=first, buf=out, consumed=0, **to_b),
         dict(match=EXACT, buf=out, error=0, weight=1, read="fi_cq_read")),
        (dict(op="fi_trecv", len=64, tag=1, ignore=0xf00, context=second, buf=into, **from_a),
         dict(match=EXACT, buf=into, entry_len=40, entry_tag=1, weight=1)),
        (dict(op="fi_tsendmsg", len=11, count=2, tag=2, data=0x77, flags=1 << 24 | 1 << 17, **to_b),
         dict(match=EXACT, buf=0)),
        (dict(op="fi_trecv", len=11, addr=ANY_SOURCE, peer=0), dict(match=EXACT, entry_data=0x77)),
        (dict(op="fi_writedata", len=13, data=0x55, key=region["key"], offset=region["offset"], **to_b),
         dict(match=EXACT)),
        (dict(op="fi_tsend", len=15, tag=0xa, consumed=1), dict(match=EXACT)),
        (dict(op="fi_trecv", len=15), dict(match=EXACT, entry_tag=0xb)),
        (dict(op="fi_trecv", len=16), dict(match=EXACT, error=errno.ECANCELED, read="fi_cq_readerr")),
        (dict(op="fi_trecv", len=48), dict(match=ABANDONED, read="fi_close")),
    ]:
        done = saw.one("done", ret=0, failed=0, expects=1, weight=1, in_order=1, **call)
        copied = {key: done[key] for key in ("op", "id", "len", "tag", "addr", "peer", "context")}
        saw.one("complete", ep=done["obj"], label=1000 + done["len"], last=1, in_order=1, **copied, **completion)
        assert done["id"]
    assert len(saw.all("done", op="fi_tinject", len=12, expects=0, ret=0)) == 2
    assert saw.all("complete", context=shared)[0] in saw.all("complete", match=AMBIGUOUS, weight=0)
    saw.one("complete", match=REMOTE, entry_data=0x55, op="", id=0)
    saw.one("done", op="fi_tsend", len=14, ret=-errno.EPERM, failed=1, consumed=1)
    saw.one("done", op="fi_mr_reg", len=256, buf=into)
    saw.one("done", op="fi_cancel", context=second)
    assert len(saw.all("complete")) == 12 and len(saw.all("done", new_thread=1)) == 1
    assert not saw.all("done", inner=1)


def test_objects_the_job_and_events(job, watch):
    before = time.time_ns()
    saw = watch("transfers", RXM, "perf;witness", SLURM_JOB_ID=41, SLURM_STEP_ID=0, SLURM_PROCID=3,
                SLURM_NTASKS=8, SLURM_STEP_NUM_TASKS=8, SLURM_LOCALID=1)
    start = saw.one("start", rank=3, size=8, local_rank=1, dir=str(job.dir))
    assert "41" in start["job"] and start["clock"] and socket.gethostname().startswith(start["host"])
    assert before - 10**8 < start["wall"] < time.time_ns() + 10**8
    assert [(line["class"], line["by"]) for line in saw.all("ini", empty_slot=1)] == [
        ("fabric", ""), ("domain", "fi_domain"), ("av", "fi_av_open"),
        *[("cq", "fi_cq_open"), ("ep", "fi_endpoint")] * 2, ("mr", "fi_mr_reg")]
    fabric, domain, av, cq, ep, cq_b, ep_b, mr = (line["id"] for line in saw.all("ini"))
    assert [line["id"] for line in saw.all("fini", own_slot=1)] == [mr, ep, cq, ep_b, cq_b, av, domain, fabric]
    assert [(line["id"], line["parent"]) for line in saw.all("obj", own_slot=1)][:2] == [(fabric, 0), (domain, fabric)]
    saw.one("obj", id=cq, parent=domain, cq_format=4)
    saw.one("obj", id=ep, parent=domain, provider=RXM, domain="lo", hooked="ofi_rxm", ep_type=3,
            tx_cq=cq, rx_cq=cq, av=av, selective=0, inner=0)
    saw.one("spawned", arg="given", own_thread=1)
    saw.one("stop", pid=saw.one("client")["pid"])
    assert saw.stderr.count("fiscope: 1 warning\n") == 1 and "2 warnings" not in saw.stderr
    report = job.report()
    assert report["counters"]["witnessed"] == 7 and "witness-note" in report.finding_ids()
    assert report.op("fi_writedata")["bytes"] == 13


def test_connection_events(watch):
    saw = watch("connects", "tcp")
    eps = {line["id"] for line in saw.all("ini", by="fi_endpoint")}
    saw.one("event", kind=CONNECTION, value=1, obj=saw.one("ini", by="fi_passive_ep")["id"])
    assert {line["obj"] for line in saw.all("event", kind=CONNECTION, value=2)} == eps and len(eps) == 2


def test_the_steering_interface_and_its_events(watch):
    saw = watch("steers", hook="steer;witness")
    installed, removed = 0, 2
    for name, alters in (("some", 0), ("no", 1), ("other", 0)):
        assert name in saw.one("event", kind=RULE, name=name, outcome=installed, alters=alters)["text"]
    saw.one("event", kind=RULE, name="some", outcome=removed, hits=1, bytes=24)
    saw.one("event", kind=COUNTER, name="witnessed", value=7)


def test_the_nic_library(job, tmp_path):
    machine = Machine(tmp_path / "sys").add("mlx5_0", netdev="ib0", numa=1, gbps=200)
    machine.add("mlx5_1", port=2, state="down", link="eth", netdev="eth1")
    client = compile_c(tmp_path / "nic_client", HERE / "nic_client.c", "-lfiscope-nic")
    assert job.run(client, machine.root, "colour=red", "state=active", hook=None).stdout.splitlines() == [
        "-22 refused", "1 left", "mlx5_0 1 active ib ib0 200000 1 kept",
        "mlx5_1 2 down eth eth1 100000 0 state=active"]


@pytest.mark.sanitized
@pytest.mark.parametrize("build, reason", [
    ("abi1", "needs hook ABI 1"), ("tallying", "keeps totals of its own"), ("storing", "keeps totals of its own")])
@pytest.mark.parametrize("hook", ["witness;perf", "perf;witness"])
def test_a_binary_that_no_longer_fits_is_refused_by_name(job, watch, hook, build, reason):
    saw = watch("connects", "tcp", hook, WITNESS_IS=build)
    assert saw == [] and saw.stderr.count(f"fiscope: the witness hook {reason}") == 1
    assert job.report().op("fi_connect")["count"] == 1


def test_an_identifier_of_the_applications_is_no_source(watch):
    saw = watch("names", libfabric=LIBFABRICS[-1])
    assert [line["source"] for line in saw.all("complete")] == [saw.one("client")["a"], ANY_SOURCE]


EVERY = dict(dones=ROUNDS, completions=ROUNDS)


@pytest.mark.parametrize("hook", ["witness", "perf;witness"])
@pytest.mark.parametrize("wants, flags, sampling, sends, receives", [
    (0, 0, 64, EVERY, EVERY),
    (SOME_CALLS | COMPLETIONS, 0, 64, dict(completions=ROUNDS), dict(completions=ROUNDS)),
    (SOME_CALLS, TIMED, 1, dict(timed=ROUNDS), dict(timed=ROUNDS)),
    (SOME_CALLS, 0, 64, {}, {}),
])
def test_a_hook_sees_all_that_it_is_promised(watch, hook, wants, flags, sampling, sends, receives):
    saw = watch("stream", hook=hook, WITNESS_QUIET=1, WITNESS_WANTS=wants, WITNESS_FLAGS=flags,
                WITNESS_SAMPLING=sampling)
    for op, promised in (("fi_tsend", sends), ("fi_trecv", receives), ("fi_cancel", dict(posts=1))):
        assert not promised or saw.one("seen", op=op, **promised)
    assert wants or saw.one("seen", op="fi_cq_read")["dones"] >= 2 * ROUNDS


def test_a_hook_stops_being_sampled_when_it_asks(watch):
    saw = watch("switches", hook="perf;witness", WITNESS_QUIET=1, WITNESS_WANTS=SOME_CALLS, WITNESS_SAMPLING=64)
    sends = saw.all("seen", op="fi_tsend")
    assert [line for line in sends if EVERY.items() <= line.items()] == [sends[1], sends[-1]]


def test_an_inner_hook_sees_the_provider_beneath(watch):
    saw = watch("transfers", RXM, WITNESS_FLAGS=INNER)
    assert saw.all("obj", inner=1, provider="tcp") and saw.all("obj", inner=0, provider=RXM)
    assert [line for line in saw.all("done", inner=1, cause="fi_tsend") if line["len"] >= 40]


def test_a_tick_brings_a_sampled_hook_a_call(watch):
    saw = watch("ticks", hook="perf;witness", WITNESS_QUIET=1, WITNESS_WANTS=SOME_CALLS, WITNESS_SAMPLING=1 << 20)
    assert len([line for line in saw.all("tick") if line["thread"] != line["pid"]]) >= 2 * TICKS
    assert saw.one("seen", op="fi_trecv")["dones"] >= TICKS


def test_a_child_is_announced_and_starts_with_empty_slots(watch):
    saw = watch("forks", hook="perf;witness")
    assert saw.one("forked")["pid"] != saw.one("client")["pid"]
    assert len(saw.all("done", op="fi_cancel", new_thread=1)) == len(saw.all("start")) == 1


def test_a_hook_may_decline_to_start_or_refuse_an_object(watch):
    saw = watch("transfers", RXM, WITNESS_REFUSES="mr")
    assert len(saw.all("ini")) == len(saw.all("fini")) == 7 and not saw.all("ini", by="fi_mr_reg")
    saw = watch("connects", "tcp", "perf;witness", WITNESS_DECLINES=1)
    assert saw == []
