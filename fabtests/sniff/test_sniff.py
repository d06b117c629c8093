# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""FI_HOOK=sniff, over real providers."""

import re
import signal
import struct
import subprocess
import time

import harness
import pytest
from sniff.captures import DISSECTOR, blocks, dropped, packets, tshark

FAULTS = harness.program("sniff/.libs/faults.so")
TRAFFIC = harness.program("common/traffic")
BOTH = "perf;sniff"
HEADERS = 64


def files(job):
    return sorted(job.dir.glob("*.pcapng"))


def only_file(job):
    (path,) = files(job)
    return path


def read(job, *names):
    return tshark(only_file(job), *(name if "." in name else f"fiscope.{name}" for name in names))


def tags(path):
    return [struct.unpack_from("<Q", packet, 40)[0] for packet in packets(path)]


def run_case(job, name, provider="shm", **options):
    return job.run(harness.program("sniff/cases"), provider, name, timeout=30,
                   **{"hook": "sniff", "FI_SNIFF_SNAPLEN": 64} | options)


def assert_accounted(job, total):
    """Each frame is in the file or counted as dropped, and the report agrees."""
    kept, lost = len(packets(only_file(job))), dropped(only_file(job))
    report = job.report()
    assert kept + lost == total and kept and lost
    assert (report["counters"]["sniff-frames"], report["counters"]["sniff-dropped"]) == (kept, lost)
    return report.finding_ids()


@pytest.mark.parametrize("provider, version", [
    pytest.param("shm", "1.17", marks=pytest.mark.sanitized), ("tcp;ofi_rxm", "1.17"),
    ("udp;ofi_rxd", "1.22"), ("tcp", "2.6")])
def test_fields_and_payload(job, provider, version):
    began = time.time()
    job.traffic(provider, 2, 64, "tsend,tinjectdata", hook="sniff", libfabric=version,
                FI_SNIFF_SNAPLEN=10)
    frames = read(job, "direction", "op", "peer", "tag", "len", "data", "payload",
                  "frame.packet_flags_direction", "frame.time_epoch")
    payload, expected = b"fiscope!fi".hex(), []
    for tag in range(4):
        op, data = ("fi_tsend", "") if tag < 2 else ("fi_tinjectdata", f"{0x5a:#018x}")
        expected += [("tx", op, "1", f"{tag:#018x}", "64", data, payload, "0x00000002"),
                     ("rx", "fi_trecv", "0", f"{tag:#018x}", "64", data, payload, "0x00000001")]
    assert [frame[:-1] for frame in frames] == expected
    times = [frame[-1] for frame in frames]
    assert began - 1 < float(times[0]) <= float(times[-1]) < time.time()
    assert any(not stamp.endswith("000") for stamp in times)
    assert dropped(only_file(job)) == 0


def test_defaults_keep_no_payload_and_are_private(job):
    job.fiscope("run", "--hooks", "sniff", "-o", job.dir, TRAFFIC, "shm", 5, 64, "send")
    assert b"fiscope!" not in only_file(job).read_bytes()
    assert read(job, "frame.cap_len", "frame.len", "withheld") == [("64", "128", "0")] * 10
    assert only_file(job).stat().st_mode & 0o777 == 0o600
    assert job.report()["counters"] == {"sniff-frames": 10, "sniff-dropped": 0}


@pytest.mark.sanitized
def test_every_kind_of_transmit(job):
    calls = ("sendv sendmsg inject tsendmsg read readmsg write writev inject_write atomic atomicv "
             "fetch_atomicmsg compare_atomic").split()
    job.traffic("shm", 1, 16, ",".join(calls), hook="sniff", FI_SNIFF_SNAPLEN="1k",
                FI_SNIFF_DIRECTION="tx")
    frames = read(job, "op", "len", "payload", "offset")
    assert [frame[:2] for frame in frames] == [(f"fi_{call}", "16") for call in calls]
    assert [len(frame[2]) for frame in frames] == [0 if "read" in call else 32 for call in calls]
    assert [bool(frame[3]) for frame in frames] == [False] * 4 + [True] * 9


def test_dissector_names_every_transfer():
    table = (harness.TOP / "include/fiscope/ops.h").read_text().split("#define FISCOPE_CALLS")[0]
    assert re.findall(r'"(fi_\w+)"', DISSECTOR.read_text()) == re.findall(r'"(fi_\w+)"', table)


@pytest.mark.parametrize("variables, expected", [
    ({"FI_SNIFF_DIRECTION": "rx"}, [0, 1, 2, 3, 4, 5]),
    ({"FI_SNIFF_FILTER": "tag=2"}, [2, 2]),
    ({"FI_SNIFF_FILTER": "op=tinject len>=64 peer=1 provider=shm"}, [3, 4, 5]),
    ({"FI_SNIFF_FILTER": "op=trecv nth=2"}, [1]),
    ({"FI_SNIFF_FILTER": "len>64"}, []),
])
def test_selection(job, variables, expected):
    job.traffic("shm", 3, 64, "tsend,tinject", hook="sniff", **variables)
    assert tags(only_file(job)) == expected


@pytest.mark.parametrize("terms, cause", [("lenn=3", "len"), ("peer.rank=1", "peer.rank")])
def test_bad_filter_captures_nothing_and_the_job_runs(job, terms, cause):
    result = job.traffic(hook=BOTH, FI_SNIFF_FILTER=terms)
    assert re.search(f"sniff captures nothing: FI_SNIFF_FILTER.*{cause}", result.stderr)
    assert not files(job) and "sniff-filter" in job.report().finding_ids()


@pytest.mark.parametrize("hooks", ["steer;sniff", "sniff;steer"])
def test_rule_labels(job, hooks):
    (job.cwd / "rules").write_text("rule a match tag=1 then tag 42\n")
    job.traffic("shm", 2, 8, "tsend", hook=hooks, FI_STEER_RULES="rules")
    assert read(job, "direction", "label") == [("tx", ""), ("rx", ""), ("tx", "42"), ("rx", "42")]


def text(payload):
    return bytes.fromhex(payload).decode()


@pytest.mark.sanitized
@pytest.mark.parametrize("case, expected", [
    ("gathered", [("fi_tsendv", "13", "one,two,three"), ("fi_trecvv", "13", None)]),
    ("bare_completions", [("fi_tsend", "7", "unknown"), ("fi_trecv", "", "")]),
    ("no_arrivals", [("fi_tsend", "6", "peeked"), ("fi_trecv", "6", "peeked")]),
    ("remote_write", [("fi_writedata", "7", "written"), ("fi_write", "7", None)]),
    ("multi_receive", [(op, str(len(word)), word) for word in ("first", "second", "third")
                       for op in ("fi_send", "fi_recvmsg")]),
    ("hmem_endpoint", [("fi_tsend", "11", None), ("fi_trecv", "11", None)]),
    ("hmem_inject", [("fi_tinject", "11", None), ("fi_trecv", "11", None)]),
    ("device_registration", [(op, "11", payload) for payload in ("on the host", None)
                             for op in ("fi_tsend", "fi_trecv")]),
])
def test_hard_cases(job, case, expected):
    """None stands for payload that is marked as withheld."""
    # This shm cannot peek.
    run_case(job, case, "tcp;ofi_rxm" if case == "no_arrivals" else "shm")
    assert [(op, size, None if withheld == "1" and not payload else text(payload))
            for op, size, payload, withheld in read(job, "op", "len", "payload", "withheld")
            ] == expected


def test_failed_receive_carries_its_error(job):
    run_case(job, "truncated", "tcp", libfabric="2.6")
    assert read(job, "direction", "error") == [("tx", ""), ("rx", "265")]


@pytest.mark.sanitized
def test_threads_share_one_file(job):
    run_case(job, "threads", hook=BOTH)
    frames = packets(only_file(job))
    assert {frame[HEADERS:] for frame in frames} == {b"threaded"}
    by_endpoint = {}
    for frame, tag in zip(frames, tags(only_file(job))):
        by_endpoint.setdefault(frame[24:28], []).append(tag)
    assert list(by_endpoint.values()) == [list(range(2000))] * 8


def test_forked_child_has_a_file_only_if_it_talks(job):
    run_case(job, "forks", "tcp;ofi_rxm")
    assert sorted(tags(path) for path in files(job)) == [[1, 1, 3, 3], [2, 2]]


def test_writer_does_not_keep_a_process_alive(job):
    run_case(job, "main_thread_ends")
    assert tags(only_file(job)) == [1, 1] and dropped(only_file(job)) == 0


def test_stalled_disk_drops_frames_and_not_the_job(job):
    process = job.start(TRAFFIC, "shm", 5000, 8, "tsend", "exit", hook=BOTH, LD_PRELOAD=FAULTS,
                        DISK_STALLS_UNTIL="recovered", FI_SNIFF_BUFFER="16k")
    assert "pending\n" in iter(process.stdout.readline, "")
    (job.cwd / "recovered").touch()
    job.finish(process)
    assert "sniff-overrun" in assert_accounted(job, 10000)
    assert len(read(job, "op")) == 16 * 1024 // 64


def test_full_disk(job):
    job.traffic("shm", 5000, 8, hook=BOTH, LD_PRELOAD=FAULTS, DISK_HOLDS=300_001)
    assert "sniff-write-failed" in assert_accounted(job, 10000)


@pytest.mark.sanitized
def test_size_limit(job):
    job.traffic("shm", 1000, 999, hook=BOTH, FI_SNIFF_LIMIT="64k", FI_SNIFF_SNAPLEN=999)
    assert 60_000 < only_file(job).stat().st_size <= 65536
    assert "sniff-limit" in assert_accounted(job, 2000)


def test_file_size_ulimit_does_not_kill_the_job(job):
    job.run("prlimit", "--fsize=20000", TRAFFIC, "tcp;ofi_rxm", 500, 8, "tsend", hook="sniff")
    assert len(packets(only_file(job))) + dropped(only_file(job)) == 1000


@pytest.mark.sanitized
def test_ring_of_files_keeps_the_latest(job):
    job.traffic("shm", 1000, 8, hook=BOTH, FI_SNIFF_LIMIT="16k", FI_SNIFF_FILES=3)
    assert len(files(job)) == 3 and all(path.stat().st_size <= 16384 for path in files(job))
    kept = [tag for path in files(job) for tag in tags(path)]
    assert kept == [tag // 2 for tag in range(2000 - len(kept), 2000)]
    assert job.report()["counters"] == {
        "sniff-frames": 2000, "sniff-dropped": 0, "sniff-overwritten": 2000 - len(kept)}
    assert len(tshark(files(job)[1], "fiscope.op")) == len(packets(files(job)[1]))


@pytest.mark.parametrize("size", [0, 1001, 3964])
def test_killed_in_full_flow(job, size):
    process = job.start(TRAFFIC, "tcp;ofi_rxm", 10**9, size, "tsend", hook="sniff",
                        FI_SNIFF_SNAPLEN=size, FI_SNIFF_LIMIT="20m")
    harness.wait_until(lambda: files(job) and only_file(job).stat().st_size > 100_000)
    process.send_signal(signal.SIGKILL)
    job.finish(process, -signal.SIGKILL)
    assert len(read(job, "op")) > 10
    # The kernel may end a write at any page, so each must start with a block.
    starts = {offset for offset, _, _ in blocks(only_file(job))}
    assert starts >= set(range(0, only_file(job).stat().st_size, 4096))


def test_each_rank_has_a_file(job, mpi):
    job.fiscope("run", "--hooks", "sniff", "-o", job.dir, *mpi.launcher(2, "rerouted"),
                mpi.compile("fabtests/nic/pairs.c"))
    assert [path.name[:5] for path in files(job)] == ["rank0", "rank1"]
    for path in files(job):
        # Direction is the second byte of the header, and the length its fifth word.
        messages = [packet[17] for packet in packets(path) if packet[48:56] == struct.pack("<Q", 64)]
        assert (messages.count(1), messages.count(2)) == (20, 20)


def merge(job):
    path = job.cwd / "job.pcapng"
    with path.open("wb") as output:
        done = subprocess.run([harness.FISCOPE, "merge", job.dir], stdout=output, text=True,
                              stderr=subprocess.PIPE, check=True)
    return path, done.stderr


@pytest.mark.parametrize("name", ["openmpi", "mpich"])
def test_merged_capture_has_ranks_and_mpi_tags(job, name):
    mpi = harness.Mpi(name)
    job.fiscope("run", "--hooks", "sniff", "-o", job.dir, *mpi.launcher(3, "rerouted"),
                mpi.compile("fabtests/trace/ring.c"))
    frames = tshark(merge(job)[0], "frame.time_epoch", "fiscope.len", "fiscope.direction",
                    "_ws.col.Source", "_ws.col.Destination", "fiscope.mpi.tag",
                    "fiscope.mpi.communicator")
    assert len(frames) == sum(len(packets(path)) for path in files(job))
    assert [frame[0] for frame in frames] == sorted(frame[0] for frame in frames)
    assert {frame[2:] for frame in frames if frame[1] == "100"} == {
        (direction, f"rank {rank}", f"rank {(rank + 1) % 3}", "0", "0")
        for rank in range(3) for direction in ("tx", "rx")}
    assert {frame[3:] for frame in frames if frame[1:3] == ("777", "tx")} == {
        (f"rank {rank}", "rank 0", "1", "0") for rank in (1, 2)}
    assert set(tshark(files(job)[2], "fiscope.rank")) == {("2",)}


@pytest.mark.sanitized
def test_merging_keeps_payload_and_stops_at_damage(job):
    assert "holds no capture" in job.fiscope("merge", ".", status=1).stderr
    job.traffic("shm", 100, 64, hook="sniff", FI_SNIFF_SNAPLEN=8)
    whole = only_file(job).read_bytes()
    only_file(job).write_bytes(whole[:len(whole) // 2 + 2])
    path, words = merge(job)
    assert "is damaged after" in words and "left no record" in words
    frames = tshark(path, "fiscope.payload", "fiscope.rank")
    assert 90 < len(frames) < 100 and set(frames) == {(b"fiscope!".hex(), "")}
