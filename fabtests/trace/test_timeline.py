# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope timeline: slices, arrows, filters, clocks and memory."""

import os
import re
import struct
import subprocess

import harness
import pytest
from lab import in_lab, lab  # noqa: F401
from tracing import SCENES, TRAFFIC, Timeline
from viewer import Viewer

RING = "fabtests/trace/ring.c"


def test_arrows_of_an_mpi_job(user, mpi):
    user.reach(mpi.bin)
    user.record(*mpi.launcher(3, "rerouted"), mpi.compile(RING))
    timeline = user.timeline()
    timeline.check_ring(3)
    assert {(one.args["len"], one.args["mpi_tag"], one.args["mpi_communicator"])
            for one in timeline.slices if one.args["len"] in (100, 777)} == {(100, 0, 0), (777, 1, 0)}

    part = user.timeline("--rank", "0,2-9")
    assert sorted(name.split()[1] for name in part.tracks.values()) == ["0", "2"]
    assert {(send.rank, receive.rank) for send, receive in part.arrows
            if send.args["len"] == 100} == {(2, 0)}


def test_in_a_real_viewer(user, job):
    """The picture stays in the test's directory, to be looked at."""
    mpi = harness.Mpi("openmpi")
    user.record(*mpi.launcher(3, "rerouted"), mpi.compile(RING))
    done = user.fiscope("timeline", user.dir)
    timeline, viewer = Timeline(done), Viewer(job)
    seen = viewer.load(done.stdout)
    viewer.screenshot(job.cwd / "timeline.png")
    assert sorted(seen["tracks"]) == sorted(timeline.tracks.values())
    assert sum(kind == "transfer" for kind, _, _ in seen["slices"]) == len(timeline.slices)
    moments = [(name, "recv" in within) for kind, name, within in seen["slices"] if kind == "message"]
    assert sorted(moments) == sorted([("departure", False), ("arrival", True)] * len(timeline.arrows))
    assert len(seen["arrows"]) == len(timeline.arrows) > 120
    for (tail, left), (head, arrived) in seen["arrows"]:
        assert (tail, head) == ("departure", "arrival") and left < arrived


def test_calls_from_the_time_profile(user):
    mpi = harness.Mpi("openmpi")
    user.record(*mpi.launcher(2, "rerouted"), mpi.compile("fabtests/trace/late.c"))
    timeline = user.timeline()
    (receive,) = [one for one in timeline.slices if one.args["len"] == 777 and "recv" in one.name]
    calls = [call for call in timeline.calls if call["name"].startswith("MPI_Recv ")]
    assert {timeline.tracks[call["pid"]].split()[1] for call in calls} == {"0"}
    assert {call["args"]["caller"] for call in calls} == {"main"}
    covered = sum(max(0, min(receive.end, (call["ts"] + call["dur"]) * 1000)
                      - max(receive.start, call["ts"] * 1000)) for call in calls)
    assert covered > (receive.end - receive.start) / 2


def test_four_hosts_through_a_relay(job):
    mpi = harness.Mpi("mpich")
    harness.need_program("lttng-relayd")
    job.run(harness.TOP / "fabtests/trace/relayed", harness.FISCOPE, mpi.bin / "mpiexec",
            mpi.compile(RING), hook=None, HOME=job.cwd)
    timeline = Timeline(job.fiscope("timeline", "traces"))
    timeline.check_ring(4)
    assert sorted(name.split()[2] for name in timeline.tracks.values()) == [
        f"(node{n}," for n in (1, 2, 3, 4)]
    assert "4 hosts are aligned" in timeline.words


@in_lab
def test_arrows_of_an_mpi_job_over_verbs(lab):  # noqa: F811
    mpi = harness.Mpi("openmpi")
    lab.mpi(mpi, mpi.compile(RING), hook=None, timeout=600,
            wrapper=[harness.FISCOPE, "run", "--no-report", "--hooks", "trace", "-o", lab.dir,
                     "--trace-buffer", "1m"])
    timeline = Timeline(lab.host.fiscope("timeline", lab.dir))
    timeline.check_ring(2)
    assert "verbs;ofi_rxm" in {one["args"].get("provider") for one in timeline.instants}


@pytest.mark.sanitized
def test_slices_and_the_time_filter(user):
    user.record(TRAFFIC, "shm", 50, 64, "tsend,inject,write")
    whole = user.timeline()
    assert len(whole.slices) == 250 and len(whole.arrows) == 100
    assert all(send.args.get("tag") == receive.args.get("tag") and send.start < receive.end
               for send, receive in whole.arrows)
    assert "one host" in whole.totals["clocks"] and "not the whole job" not in whole.words

    start, end = whole.slices[40].start, whole.slices[80].start
    part = user.timeline("--from", f"{start}ns", "--to", f"{end / 1000}us")
    assert [one.args for one in part.slices] == [
        one.args for one in whole.slices if one.end >= start and one.start <= end]
    assert 0 < len(part.arrows) < 25


@pytest.mark.sanitized
def test_no_arrow_is_guessed(user):
    user.record(SCENES, "tcp;ofi_rxm", "rivals")
    timeline = user.timeline()
    assert [(send.args["tag"], send.args["len"]) for send, _ in timeline.arrows] == [
        ("0x2", 8), ("0x2", 16), ("0x3", 8), ("0x4", 8)]
    assert all(send.args["tag"] == receive.args["tag"] and send.args["len"] == receive.args["len"]
               for send, receive in timeline.arrows)
    assert timeline.totals["ambiguous_receives"] == 2 and "several sends" in timeline.words


def test_each_message_in_a_multi_receive_buffer(user):
    user.record(SCENES, "shm", "multi_receive")
    assert [(send.args["len"], receive.args["len"]) for send, receive in user.timeline().arrows] == [
        (32, 32), (64, 64), (96, 96)]


@pytest.mark.sanitized
def test_more_operations_at_once_than_rows(user):
    user.record(SCENES, "shm", "crowd")
    timeline = user.timeline()
    assert len(timeline.arrows) == 300
    assert sum("true_duration_ns" in one.args for one in timeline.slices) == 300 - 255


@pytest.mark.parametrize("skew_ms", [300, -300])
def test_hosts_whose_clocks_differ(user, skew_ms):
    """Each rank records as a node would, and rank 1's trace is then given another host's clock."""
    mpi = harness.Mpi("openmpi")
    user.run(*mpi.launcher(2, "rerouted"), "sh", "-c", 'FI_SCOPE_DIR=nodes/$OMPI_COMM_WORLD_RANK exec "$@"', "-",
             harness.FISCOPE, "run", "--no-report", "--hooks", "trace", mpi.compile(RING), hook=None)
    for metadata in user.cwd.glob("nodes/1/trace/**/metadata"):
        text = subprocess.check_output(["babeltrace2", "-o", "ctf-metadata", metadata.parent],
                                       text=True)
        text = re.sub(r"offset = (\d+)", lambda m: f"offset = {int(m[1]) + skew_ms * 10**6}", text)
        metadata.write_text(re.sub(r'hostname = ".*"', 'hostname = "other"', text))
    # A loopback address would mean nothing to another host.
    for stream in user.cwd.glob("nodes/*/trace/**/state_*"):
        if stream.suffix != ".idx":
            stream.write_bytes(re.sub(rb"(?s)(\x10\0\x02\0..)\x7f(\0\0\x01)", b"\\1\x0a\\2",
                                      stream.read_bytes()))
    timeline = user.timeline(directory=user.cwd / "nodes")
    timeline.check_ring(2)
    assert "2 hosts are aligned by the wall clock" in timeline.words
    assert 0 < timeline.totals["least_skew_ns"] < 301 * 10**6


def test_memory_does_not_grow_with_the_trace(user):
    peaks = []
    for count in (10000, 100000):
        user.dir = user.cwd / str(count)
        user.record(TRAFFIC, "shm", count, 64, "tsend", options=["--trace-buffer", "64m"])
        process = subprocess.Popen([harness.FISCOPE, "timeline", user.dir], text=True,
                                   stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert f"{count:,} arrows" in process.stderr.read()
        peaks.append(os.wait4(process.pid, 0)[2].ru_maxrss)
    assert peaks[1] < peaks[0] + 20 * 1024  # babeltrace2 maps up to 8 MiB of each file


def cut_short(data):
    return data[:len(data) // 2]


def overwritten(data):
    return data[:len(data) // 2] + b"\xff" * 512 + data[len(data) // 2 + 512:]


def without_second_header(data):
    size = struct.unpack_from("Q", data, 56)[0] // 8
    return data[:size] + bytes(64) + data[size + 64:]


@pytest.mark.sanitized
@pytest.mark.parametrize("damage", [cut_short, overwritten, without_second_header])
def test_damaged_trace_is_drawn_up_to_the_damage(user, damage):
    cpu = min(os.sched_getaffinity(0))
    user.record("taskset", "-c", cpu, TRAFFIC, "shm", 1000, 64, "tsend",
                options=["--trace-buffer", "2m"])
    whole = user.timeline()
    (stream,) = user.dir.glob(f"trace/**/transfers_{cpu}")
    damaged = damage(stream.read_bytes())
    stream.write_bytes(damaged)
    # babeltrace's CTF reader itself leaks the event that it was decoding when a stream ends early.
    part = user.timeline(**{"LSAN_OPTIONS": "detect_leaks=0"} if damage is cut_short else {})
    assert part.totals["damaged"] and not whole.totals["damaged"]
    assert "up to the damage" in part.words and 300 < len(part.arrows) < 600
    assert [send.args for send, _ in part.arrows[:-1]] == [
        send.args for send, _ in whole.arrows[:len(part.arrows) - 1]]
    assert stream.read_bytes() == damaged and not list(user.cwd.glob("fiscope-trace.*"))


def test_unreadable_trace_does_not_hide_another(user):
    user.record(TRAFFIC, "shm", 10, 64, "tsend")
    for name, metadata in ("bad", "nonsense"), ("new", '\x1e{"type": "preamble", "version": 2}'):
        (user.dir / name).mkdir()
        (user.dir / name / "metadata").write_text(metadata)
    timeline = user.timeline()
    assert len(timeline.arrows) == 10 and timeline.totals["damaged"]
    assert "--trace-format=ctf-1.8" in timeline.words and "bad/" in timeline.words


@pytest.mark.sanitized
def test_bad_traces(user):
    assert "No such file" in user.fiscope("timeline", "absent", status=1).stderr
    assert "holds no LTTng trace and no samples" in user.fiscope("timeline", ".", status=1).stderr
    user.record(TRAFFIC, "shm", 100, 64, "tsend")
    assert "no rank in 3" in user.fiscope("timeline", "--rank", "3", user.dir, status=1).stderr
    (metadata,) = user.dir.glob("trace/**/metadata")
    metadata.write_text("nonsense")
    done = user.fiscope("timeline", user.dir, status=1)
    assert "cannot read" in done.stderr and not done.stdout


@pytest.mark.parametrize("arguments", [
    ["--rank", "1-"], ["--rank", "3-1"], ["--rank", "1,"], ["--rank", ""], ["--from", "soon"],
    ["--to", "-1"], ["--to", "nan"], ["--from", "2", "--to", "1"], ["another"]])
def test_bad_usage(job, arguments):
    assert "fiscope: " in job.fiscope("timeline", *arguments, ".", status=2).stderr
