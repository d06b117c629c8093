# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Hooks and programs written for release 1, built with its headers and run with today's libraries."""

import errno
import hashlib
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
FROZEN, TODAY = HERE / "include", PREFIX / "include"
RXM = "tcp;ofi_rxm"
ROUNDS, PASSING_PEERS, TICKS = 6000, 3000, 50
SAMPLED, INNER, TIMED, SAMPLED_POLLS, SAMPLED_RECEIVES = 1, 2, 4, 8, 16
EXACT, AMBIGUOUS, UNMATCHED, REMOTE, ABANDONED = range(5)
RULE, NOTE, COUNTER, NAME, CONNECTION = range(5)
PENDING, DONE = 1, 2
ANY_SOURCE = 2**64 - 1


def compile_c(headers, output, *arguments):
    sanitizers = re.findall(r"-fsanitize=\S+", (BUILD / "arguments").read_text())
    fabric = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "--libs", "libfabric"], text=True))
    subprocess.run(["cc", "-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", *sanitizers,
                    f"-I{headers}", f"-I{TOP}", "-o", output, *arguments, f"-L{PREFIX}/lib",
                    f"-Wl,-rpath,{PREFIX}/lib", *fabric], check=True)
    return output


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The client, and the hook in a folder for each set of headers."""
    directory = tmp_path_factory.mktemp("release1")
    for name, headers in (("frozen", FROZEN), ("rebuilt", TODAY)):
        (directory / name).mkdir()
        compile_c(headers, directory / name / "libwitness-fi.so", "-shared", "-fPIC",
                  HERE / "witness.c", "-Wl,-z,nodelete", "-lfiscope")
    compile_c(FROZEN, directory / "client", HERE / "client.c", TOP / "fabtests/common/rig.c")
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
    def run(scene, provider="shm", hook="witness", headers="frozen", status=0, **variables):
        result = job.run(built / "client", scene, provider, hook=hook, status=status,
                         FI_PROVIDER_PATH=f"{built / headers}:{HOOK_DIR}", **variables)
        lines = Lines(map(json.loads, result.stdout.splitlines()))
        lines.stderr = result.stderr
        return lines
    return run


def test_the_frozen_headers_are_release_1s():
    text = b"".join(path.read_bytes() for path in sorted(FROZEN.glob("fiscope/*.h")))
    assert hashlib.sha256(text).hexdigest() == "a017690b676c66a35a3f011667ffb7fcfaeed1d4267064e1a11c4766a0497c4f"


def test_todays_headers_keep_every_name_and_number(tmp_path):
    """Every enumerator and macro is still there, and one that is a number is the same number."""
    text = "".join(path.read_text() for path in sorted(FROZEN.glob("fiscope/*.h")))
    growing = {"FISCOPE_CLASS_COUNT", "FISCOPE_OP_TRANSFER_END", "FISCOPE_OP_CALL_END", "FISCOPE_HOOK_ABI"}
    numbers = {*re.findall(r"^\t(FISCOPE_\w+)(?: =.*)?,", text, re.M),
               *re.findall(r"^#define (FISCOPE_\w+) \d", text, re.M),
               *("FISCOPE_OP_" + name for name in re.findall(r"^\tX\((\w+),", text, re.M))}
    source = tmp_path / "names.c"
    source.write_text("".join([
        *(f"#include <fiscope/{path.name}>\n" for path in FROZEN.glob("fiscope/*.h")),
        *(f"#ifndef {name}\n#error {name}\n#endif\n"
          for name in re.findall(r"^#define (FISCOPE_\w*[A-Z])\b", text, re.M)),
        "#include <stdio.h>\nint main(void) {\n",
        *(f'printf("{name} %ld\\n", (long){name} * {int(name not in growing)});\n' for name in sorted(numbers)),
        *(f'printf("%s %u\\n", fiscope_op_name({name}), fiscope_op_traits({name}) & 0x7fff);\n'
          for name in sorted(numbers - growing) if name.startswith("FISCOPE_OP_") and "MAX" not in name),
        "puts(FISCOPE_STEER_OPS);\n}\n"]))
    then, now = (subprocess.check_output(compile_c(headers, tmp_path / "names", source), text=True)
                 for headers in (FROZEN, TODAY))
    assert now.splitlines() == then.splitlines() and len(numbers) > 150


@pytest.mark.sanitized
@pytest.mark.parametrize("hook, headers, libfabric", [
    ("witness", "frozen", LIBFABRICS[0]), ("perf;trace;steer;sniff;witness", "frozen", LIBFABRICS[-1]),
    ("perf;witness", "rebuilt", LIBFABRICS[0])])
def test_calls_and_their_completions(watch, hook, headers, libfabric):
    saw = watch("transfers", RXM, hook, headers, libfabric=libfabric, WITNESS_SAMPLING=1)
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
    for headers in (FROZEN, TODAY):
        client = compile_c(headers, tmp_path / "nic_client", HERE / "nic_client.c", "-lfiscope-nic")
        assert job.run(client, machine.root, "colour=red", "state=active", hook=None).stdout.splitlines() == [
            "-22 refused", "1 left", "mlx5_0 1 active ib ib0 200000 1 kept",
            "mlx5_1 2 down eth eth1 100000 0 state=active"]


@pytest.mark.sanitized
@pytest.mark.parametrize("hook, headers", [("witness", "frozen"), ("witness;perf", "frozen"), ("witness", "rebuilt")])
def test_a_book_keeper_is_given_counts_times_and_pending_transfers(watch, hook, headers):
    saw = watch("transfers", RXM, hook, headers, WITNESS_BOOKS=1, WITNESS_SAMPLING=1)
    client, send, waiting = saw.one("client"), saw.one("done", len=40), saw.one("done", len=48)
    saw.one("book", op="fi_tsend", peer=send["peer"], count=2, bytes=55, completed=2, timed_completions=2)
    saw.one("book", op="fi_trecv", peer=waiting["peer"], count=6, bytes=167, completed=4, received=79,
            timed_calls=6, shorter_len=40)
    saw.one("book", op="fi_trecv", peer=0, count=1, completed=1, received=11, timed_calls=1, shorter_len=0)
    saw.one("book", op="fi_cq_read", empty=0, completed=10)
    saw.one("book", op="fi_mr_reg", count=1, bytes=256)
    assert saw.one("book", op="fi_cq_read", empty=1)["count"]
    saw.one("complete", len=40, tallied="fi_tsend")
    assert saw.all("flight", state=PENDING) == [saw.one(
        "flight", id=waiting["id"], op="fi_trecv", context=client["contexts"][1], len=48, tag=0xdead,
        ignore=0xf0000, peer=waiting["peer"], addr=client["a"], flags=0, in_order=1)]
    saw.one("flight", state=DONE, op="fi_tsend", len=15)


def test_a_sampled_book_keepers_counts_are_exact(watch):
    saw = watch("stream", WITNESS_BOOKS=1, WITNESS_QUIET=1, WITNESS_FLAGS=SAMPLED, WITNESS_SAMPLING=16)
    size = sum(8 + i % 200 for i in range(ROUNDS))
    send = saw.one("book", op="fi_tsend", count=ROUNDS, bytes=size, completed=ROUNDS, received=0)
    saw.one("book", op="fi_trecv", count=ROUNDS, bytes=size, completed=ROUNDS, received=size)
    saw.one("book", op="fi_cq_read", empty=0, completed=2 * ROUNDS)
    assert ROUNDS / 2 < send["timed_calls"] < 2 * ROUNDS and ROUNDS / 2 < send["timed_completions"] < 2 * ROUNDS


EVERY = dict(dones=ROUNDS, completions=ROUNDS)


@pytest.mark.parametrize("hook", ["witness", "perf;witness"])
@pytest.mark.parametrize("flags, sampling, sends, receives", [
    (0, 64, EVERY, EVERY),
    (SAMPLED_POLLS, 64, EVERY, EVERY),
    (SAMPLED_POLLS | SAMPLED_RECEIVES, 64, EVERY, dict(completions=ROUNDS)),
    (SAMPLED | TIMED, 1, dict(timed=ROUNDS), dict(timed=ROUNDS)),
    (SAMPLED, 64, {}, {}),
])
def test_a_hook_sees_all_that_its_flags_promise(watch, hook, flags, sampling, sends, receives):
    saw = watch("stream", hook=hook, WITNESS_QUIET=1, WITNESS_FLAGS=flags, WITNESS_SAMPLING=sampling)
    for op, promised in (("fi_tsend", sends), ("fi_trecv", receives), ("fi_cancel", dict(posts=1))):
        assert not promised or saw.one("seen", op=op, **promised)
    assert flags or saw.one("seen", op="fi_cq_read")["dones"] >= 2 * ROUNDS


def test_a_hook_stops_being_sampled_when_it_asks(watch):
    saw = watch("switches", hook="perf;witness", WITNESS_QUIET=1, WITNESS_FLAGS=SAMPLED, WITNESS_SAMPLING=64)
    sends = saw.all("seen", op="fi_tsend")
    assert [line for line in sends if EVERY.items() <= line.items()] == [sends[1], sends[-1]]


def test_an_inner_hook_sees_the_provider_beneath(watch):
    saw = watch("transfers", RXM, WITNESS_FLAGS=INNER)
    assert saw.all("obj", inner=1, provider="tcp") and saw.all("obj", inner=0, provider=RXM)
    assert [line for line in saw.all("done", inner=1, cause="fi_tsend") if line["len"] >= 40]


def test_ticks_keep_their_period_and_bring_a_sampled_hook_a_call(watch):
    saw = watch("ticks", hook="perf;witness", WITNESS_QUIET=1, WITNESS_FLAGS=SAMPLED, WITNESS_SAMPLING=1 << 20)
    times = [line["now"] for line in saw.all("tick") if line["thread"] != line["pid"]]
    gaps_ms = sorted((later - earlier) / 1e6 for earlier, later in zip(times, times[1:]))
    # Load makes some ticks late, and the next one may then be early.
    assert len(times) >= 2 * TICKS and 9 < gaps_ms[len(gaps_ms) // 4] < 12
    assert saw.one("seen", op="fi_trecv")["dones"] >= TICKS


@pytest.mark.sanitized
def test_peers_last_as_long_as_the_process(watch):
    saw = watch("churn", RXM, "perf;witness", WITNESS_QUIET=1)
    peers = saw.all("peer")
    when_seen, at_the_end = peers[:len(peers) // 2], peers[len(peers) // 2:]
    assert when_seen == at_the_end
    assert len({peer["id"] for peer in peers}) == len({peer["address"] for peer in peers}) == PASSING_PEERS


def test_a_child_is_announced_and_starts_with_empty_slots(watch):
    saw = watch("forks", hook="perf;witness")
    assert saw.one("forked")["pid"] != saw.one("client")["pid"]
    assert len(saw.all("done", op="fi_cancel", new_thread=1)) == len(saw.all("start")) == 1


def test_a_hook_may_decline_to_start_or_refuse_an_object(watch):
    saw = watch("transfers", RXM, WITNESS_REFUSES="mr")
    assert len(saw.all("ini")) == len(saw.all("fini")) == 7 and not saw.all("ini", by="fi_mr_reg")
    saw = watch("connects", "tcp", "perf;witness", WITNESS_DECLINES=1)
    assert saw == []
