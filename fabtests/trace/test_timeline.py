# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope timeline: slices, arrows, filters, clocks and memory."""

import os
import re
import subprocess

import harness
import pytest
from lab import in_lab, lab  # noqa: F401
from tracing import SCENES, TRAFFIC, Timeline

RING = "fabtests/trace/ring.c"


def test_arrows_of_an_mpi_job(user, mpi):
    user.reach(mpi.bin)
    user.record(*mpi.launcher(3), mpi.compile(RING))
    user.timeline().check_ring(3)

    part = user.timeline("--rank", "0,2-9")
    assert sorted(name.split()[1] for name in part.tracks.values()) == ["0", "2"]
    assert {(send.rank, receive.rank) for send, receive in part.arrows
            if send.args["len"] == 100} == {(2, 0)}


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
    user.run(*mpi.launcher(2), "sh", "-c", 'FI_SCOPE_DIR=nodes/$OMPI_COMM_WORLD_RANK exec "$@"', "-",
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


@pytest.mark.sanitized
def test_bad_traces(user):
    assert "No such file" in user.fiscope("timeline", "absent", status=1).stderr
    assert "holds no LTTng trace" in user.fiscope("timeline", ".", status=1).stderr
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
