# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each finding that needs no MPI, provoked; and its near miss."""

import errno
import gzip
import re
import shutil
import struct

from diagnose import forge
import harness
import pytest
from diagnose.diagnosis import MISUSE, findings, pending
from diagnose.forge import MS, Record

MODULE, STACK, THREAD = 17, 18, 19


@pytest.mark.sanitized
def test_repeated_registration(job):
    job.run(MISUSE, "shm", "reregister")
    assert re.match(r"Rank 0 registered the same 4 KiB at 0x\w+ at least 200 times",
                    findings(job)["repeated-registration"])


def test_registration_that_dominates(job):
    job.run(MISUSE, "shm", "register", FI_PERF_SAMPLE=1)
    assert list(findings(job)) == ["registration-time"]


@pytest.mark.sanitized
def test_an_error_completion_and_the_operations_before_it(job):
    job.run(MISUSE, "shm", "truncate", FI_PERF_SAMPLE=1)
    assert findings(job)["error-completion"].startswith(
        "1 operation completed with FI_ETRUNC, among them rank 0's fi_trecv from rank 0.")
    receives = [(entry["tag"], entry["failed"]) for entry in pending(job)["ranks"][0]["latest"]
                if entry["op"] == "fi_trecv"]
    assert receives == [("0x1", False), ("0x2", False), ("0x3", False), ("0xbad", True)]
    assert re.search(r"0xbad .* FAILED", job.fiscope("pending", job.dir).stdout)


def test_the_providers_message_and_the_peer_are_told(job):
    Record(0, 2).transfers(1, errors=3).errors(1, errno.EIO, 3, "retry counter exceeded").save(job.dir)
    Record(1, 2).save(job.dir)
    text = findings(job)["error-completion"]
    assert "rank 0's fi_tsend to rank 1. The provider said: retry counter exceeded." in text


def test_cancelling_and_probing_are_no_finding(job):
    job.run(MISUSE, "tcp;ofi_rxm", "routine")
    report = job.report()
    assert report["errors"] == [] and report.op("fi_trecv")["errors"] == 0 < report.op("fi_trecv")["cancelled"]
    assert findings(job) == {}


def test_a_probe_in_vain_is_no_productive_poll(job):
    job.run(MISUSE, "tcp;ofi_rxm", "routine")
    read, read_error = (job.report().op(name) for name in ("fi_cq_read", "fi_cq_readerr"))
    assert read["empty"] == read["count"] >= 2
    assert (read_error["count"], read_error["empty"]) == (2, 1)


def test_a_streak_of_refusals(job):
    refusals = int(job.run(MISUSE, "shm", "flood").stdout)
    streak = re.match(r"Rank 0's fi_tinject to rank 0 was refused with -FI_EAGAIN ([\d,]+) times "
                      r"in a row, for [\d.]+ m?s\. A queue", findings(job)["eagain-streak"])
    assert refusals - 10 <= int(streak[1].replace(",", "")) <= refusals


def test_a_gap_in_a_lone_process_shows_the_latency_that_it_caused(job):
    job.run(MISUSE, "shm", "nap", FI_PERF_SAMPLE=1)
    gap, latency = re.findall(r"([\d.]+) s\b", findings(job)["polling-gap"])
    assert float(gap) >= 1.99 and float(latency) >= 1.99


@pytest.mark.sanitized
@pytest.mark.parametrize("ending, expected", [("close", []), ("exit", ["unclosed-objects"]), ("kill", [])])
def test_objects_left_open(job, ending, expected):
    job.traffic("tcp;ofi_rxm", 10, 64, "tsend", ending, status=None, LSAN_OPTIONS="detect_leaks=0")
    found = findings(job)
    assert list(found) == expected
    assert all("1 fabric, 1 domain, 2 ep, 2 cq, 1 av, 2 mr (384 B)" in text for text in found.values())


@pytest.mark.sanitized
@pytest.mark.parametrize("size, missing", [(8, "ranks 0, 3-5, 7,"), (2**31 - 1, "ranks 0, 3-5, 7-2147483646,")])
def test_ranks_with_no_record(job, size, missing):
    for rank in (1, 2, 6):
        Record(rank, size).save(job.dir)
    assert missing in findings(job)["missing-ranks"]


@pytest.mark.sanitized
@pytest.mark.parametrize("odd, slow", [
    ({"ns": 3 * MS}, True),
    ({"ns": 3 * MS, "least": 2500, "stretch": 5 * MS}, True),  # went bad on the way
    ({"ns": 3 * MS, "least": 2500}, False),  # a busy host
    ({"ns": 3 * MS, "count": 3}, False),  # a connection being made
    ({"ns": 3 * MS, "rounds": 1}, False),  # the same, with all of them queued behind it
    ({"ns": 3 * MS, "size": 1 << 20}, False),  # larger messages
])
def test_a_slow_link(job, odd, slow):
    for rank in range(4):
        record = Record(rank, 4)
        for peer in set(range(4)) - {rank}:
            record.transfers(peer, **(odd if (rank, peer) == (1, 3) else {}))
        record.save(job.dir)
    found = findings(job)
    assert list(found) == ["slow-link"] * slow
    assert all("from rank 1 to rank 3 is slow" in text and "from n1 to n3" in text for text in found.values())


@pytest.mark.parametrize("name, rise, advice", [
    ("hw_counters/rcvd_rnr_err", 500, "post more receives"),
    ("hw_counters/packet_seq_err", 500, "Look for loss"),
    ("hw_counters/rcvd_rnr_err", 2, None),
    ("hw_counters/sent_pkts", 500, None),
])
def test_port_counters(job, name, rise, advice):
    Record(0, 1).port_counter(name, 1000, 1000 + rise).save(job.dir)
    found = findings(job)
    assert list(found) == ["port-retries"] * bool(advice)
    assert all(f"{name} rose by {rise} " in text and advice in text for text in found.values())


@pytest.mark.parametrize("name, rise", [("counters/link_downed", 2), ("counters/link_downed", 0)])
def test_a_port_that_flapped(job, name, rise):
    Record(0, 1).port_counter(name, 7, 7 + rise).save(job.dir)
    assert ("The link of mlx5_0/1 on n0 went down 2 times" in findings(job).get("port-flapped", "")
            ) == bool(rise)


def test_a_message_from_an_unknown_address_is_no_error(job):
    Record(0, 1).errors(None, errno.EADDRNOTAVAIL, 5, op=forge.TRECV).save(job.dir)
    assert findings(job) == {}


@pytest.mark.sanitized
@pytest.mark.parametrize("wildcard, sender", [(False, 2), (True, None)])
def test_sends_are_balanced_by_pair_where_the_source_is_known(job, wildcard, sender):
    receiver = Record(0, 3)
    for peer, count in ((1, 100), (2, 91)):
        receiver.transfers(None if wildcard else peer, count, op=forge.TRECV)
        Record(peer, 3).transfers(0, 100).save(job.dir)
    receiver.save(job.dir)
    assert job.report()["unreceived"] == [
        {"from": sender, "to": 0, "count": 9, "bytes": 576, "kind": "tagged"}]


@pytest.mark.sanitized
@pytest.mark.parametrize("waits, expected", [([[], [2], [1], [1]], ("wait-cycle", [1, 2])),
                                             (None, ("died-first", [0]))])
def test_a_job_is_judged_as_it_stood_at_the_first_death(job, waits, expected):
    for rank in range(4):
        record = Record(rank, 4, exited=False, seconds=10 if rank else 8)
        for peer in waits[rank] if waits else []:
            record.pending(peer)
        record.save(job.dir)
    first = job.report()["findings"][0]
    assert (first["id"], first["ranks"]) == expected
    assert "rank 0" in first["text"].lower() and "before the others" in first["text"]


@pytest.mark.parametrize("lead, expected", [(20 * MS, [("died-first", [1])]), (2 * MS, [])])
def test_a_crash_that_the_launcher_follows_at_once(job, lead, expected):
    for rank in range(3):
        seconds = 1.5 - lead * (rank == 1) / forge.SECOND
        record = Record(rank, 3, exited=False, seconds=seconds)
        (record if rank == 1 else record.pending(1)).save(job.dir)
    assert [(found["id"], found["ranks"]) for found in job.report()["findings"]] == expected


@pytest.mark.parametrize("signal, expected", [(0, [[1]]), (9, [])])
def test_the_status_of_a_command_that_was_itself_a_rank_blames_no_other(job, signal, expected):
    """fiscope run knows the signal only of its own child. Rank 1 alone had nothing to wait for."""
    Record(0, 2, exited=False, seconds=1.5, signal=signal).pending(1).save(job.dir)
    Record(1, 2, exited=False, seconds=1.5).save(job.dir)
    (job.dir / "launcher.status").write_text("137\n")
    assert [found["ranks"] for found in job.report()["findings"]] == expected


def hang(job, waits, sends=()):
    """waits[rank] lists the ranks that it receives from."""
    for rank, peers in enumerate(waits):
        record = Record(rank, len(waits), exited=False, last_poll=None if peers else 2)
        for peer in peers:
            record.pending(peer, forge.TSEND if rank in sends else forge.TRECV)
        record.save(job.dir)
    return [(wait["kind"], wait["ranks"], wait["waiting"]) for wait in pending(job)["waits"]]


@pytest.mark.sanitized
@pytest.mark.parametrize("waits, sends, expected", [
    ([[1], [2], [3], []], (), [("waited-on", [3], 3)]),
    ([[1], [2], [3], [1], [0]], (), [("wait-cycle", [1, 2, 3], 2)]),
    ([[1], [0], [3], [2]], (), [("wait-cycle", [0, 1], 0), ("wait-cycle", [2, 3], 0)]),
    ([[1, 2], [0], []], (), [("waited-on", [2], 2)]),  # a cycle with a way out
    ([[1], [0]], (0, 1), [("wait-cycle", [0, 1], 0)]),
    ([[1], [0]], (0,), [("stuck-transfer", [0, 1], 0)]),
    ([[None], [None]], (), [("all-waiting", [0, 1], 0)]),
    ([[None], []], (), []),
])
def test_who_waits_for_whom(job, waits, sends, expected):
    assert hang(job, waits, sends) == expected


@pytest.mark.sanitized
@pytest.mark.parametrize("kind, expected", zip(forge.HANGS, [
    ("wait-cycle", 0, 1), ("wait-cycle", 0, 20), ("waited-on", 0, 1), ("waited-on", 0, 20),
    ("collective-mismatch", 0, 1)]))
def test_the_hangs_of_the_benchmark_are_what_they_say(job, kind, expected):
    forge.hung_job(job.dir, 40, kind)
    waits = pending(job)["waits"]
    assert (waits[0]["kind"], waits[0]["ranks"][0], len(waits)) == expected


@pytest.mark.sanitized
def test_a_collective_that_waits_for_an_exited_rank_and_for_one_with_no_stack(job):
    """Rank 0 of a recorded hang has its stack, and is given these waits in place of its own."""
    fixture = harness.TOP / "fabtests/formats/2-hang"
    data = gzip.decompress((fixture / "rank0.fsr.gz").read_bytes())
    (used,), (ended, wall_offset) = struct.unpack_from("Q", data, 16), struct.unpack_from("2Q", data, 56)
    options = {"mpi": forge.OPEN_MPI, "version": 2, "seconds": (ended - forge.START) / forge.SECOND,
               "epoch": wall_offset // forge.SECOND}
    waiter, at = Record(0, 4, exited=False, **options), 4096
    while at < used:
        kind, size = struct.unpack_from("II", data, at)
        waiter.blocks += [data[at:at + size]] * (kind in (MODULE, STACK, THREAD))
        at += size
    waiter.table([(forge.TRECV, peer, forge.ALLREDUCE, forge.PENDING) for peer in (1, 2)]).save(job.dir)
    Record(1, 4, **options).save(job.dir)
    Record(2, 4, exited=False, **options).table([(forge.TRECV, 3, forge.BCAST, forge.PENDING)]).save(job.dir)
    Record(3, 4, exited=False, last_poll=2, **options).save(job.dir)
    shutil.copy(fixture / "symbols.tsv", job.dir)
    assert "holds up ranks 0, 2, and has not polled" in findings(job)["waited-on"]
    assert pending(job)["stacks"][0]["call"] == "MPI_Allreduce"


def test_a_long_chain_is_told_briefly(job):
    assert hang(job, [[(rank + 1) % 300] for rank in range(300)]) == [("wait-cycle", list(range(300)), 0)]
    text = job.fiscope("pending", job.dir).stdout
    assert "284 ranks not shown" in text and len(text.splitlines()) < 150


@pytest.mark.sanitized
def test_a_pool_is_one_line(job):
    job.run(MISUSE, "shm", "pool", LSAN_OPTIONS="detect_leaks=0")
    assert sorted((e["op"], e["count"], e["len"], e["tag"], e["ignore"], e["peer"], e["pool"], e["mpi"])
                  for e in job.report()["pending"]) == [
        ("fi_recv", 20, 512, None, None, None, True, None),
        ("fi_trecv", 1, 48, "0xdead00", "0xff", None, False, None)]
    assert re.search(r"fi_recv +20 +any .* receive pool", job.fiscope("pending", job.dir).stdout)


def test_a_killed_process_keeps_its_last_moments_on_its_own_host(job):
    job.traffic("tcp;ofi_rxm", 10, 64, "tsend", "kill", status=None, FI_PERF_PUBLISH="always",
                FI_SCOPE_LOCAL_DIR=job.cwd)
    (entry,) = job.report()["pending"]
    assert (entry["tag"], entry["len"]) == ("0xdead", 48)
