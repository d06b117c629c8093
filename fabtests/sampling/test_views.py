# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the report makes of a time profile whose every sample is known."""

import json
import random
import re

from diagnose import forge
from diagnose.test_views import HOSTILE, Page, promtool, render
from sampling.profiling import (OUTSIDE, TRANSMITTING, WAITING, WORKING, add_samples, add_stacks,
                                computing, forge_job, share, stragglers, waiting, where)
import pytest

pytestmark = pytest.mark.sanitized


def uneven(ranks, slow, fast=10, late=12, steps=40, peer=lambda rank: None):
    return [(computing(late) if rank in slow else computing(fast) + waiting(late - fast, peer(rank))) * steps
            for rank in range(ranks)]


def test_start_up_and_shutdown_are_set_apart(job):
    forge_job(job.dir, [waiting(50, call="MPI_Init") + (computing(3) + waiting(1)) * 100 +
                        [(OUTSIDE, "MPI_Finalize", None, 0)] * 20 + waiting(30, call="MPI_Finalize")])
    (rank,) = job.report()["ranks"]
    assert [rank[f"{key}_ns"] // forge.MS for key in (
        "start_up", "profiled", "communicating", "shutdown")] == [500, 4200, 1000, 300]
    assert [where(site) for site in job.report()["sites"]] == [("MPI_Allreduce", 20)]
    assert [site["call"] for site in job.report("--from", 0)["sites"]] == [
        "MPI_Allreduce", "MPI_Init", "MPI_Finalize"]


def test_a_window_restricts_shares_sites_and_the_straggler(job):
    early, late = uneven(3, [1], 2, 10, 30), uneven(3, [2], 2, 10, 30)
    late = [[(state, "MPI_Wait", *rest) for state, _, *rest in samples] for samples in late]
    forge_job(job.dir, [first + second for first, second in zip(early, late)])
    first, second = job.report("--to", "3s"), job.report("--from", "3s", "--to", "5.005s")
    assert (stragglers(first), [where(site) for site in first["sites"]]) == ([1], [("MPI_Allreduce", 20)])
    assert (stragglers(second), [where(site) for site in second["sites"]]) == ([2], [("MPI_Wait", 30)])
    assert {rank["profiled_ns"] for rank in second["ranks"]} == {2005 * forge.MS}
    for view in [], ["--json"], ["--folded"], ["--csv", "--table", "sites"]:
        for window, cause in (["--from", "1h"], "after the job"), (["--from", "1s", "--to", "1.05s"], "too few samples"):
            assert cause in job.fiscope("report", *view, *window, job.dir, status=1).stderr
    assert job.report("--rank", 1, "--to", "3s")["sites"] == []
    assert "later than" in job.fiscope("report", "--from", 2, "--to", 1, job.dir, status=2).stderr


def test_a_wait_is_followed_to_the_rank_that_does_not_wait(job):
    forge_job(job.dir, uneven(8, [5], peer=lambda rank: (rank + 1) % 8))
    report = job.report()
    (finding,), (site,) = report["findings"], report["sites"]
    assert finding["ranks"] == [5] and "MPI_Allreduce at solve.c:20 (solve)" in finding["text"]
    assert "save up to 700 ms (15%)" in finding["text"]
    assert (site["waited_for"], site["waited_for_ns"], site["collective_ns"]) == (5, site["ns"], site["ns"])
    assert (site["min_rank"], site["min_ns"], site["max_ns"]) == (5, 0, 800 * forge.MS)


def test_each_reason_to_wait_is_told_apart(job):
    def wait(count, peer, **options):
        return waiting(count, peer, "MPI_Wait", **options)

    forge_job(job.dir, [wait(10, 1) + wait(20, 1, state=TRANSMITTING) + wait(40, 1) + wait(30, 1),
                        computing(30) + waiting(40, state=WORKING) + waiting(30, 0)])
    (site,) = job.report("--rank", 0)["sites"]
    assert [site[f"{key}_ns"] // forge.MS for key in ("late_sender", "late_receiver", "transfer")] == [
        100, 200, 700]


@pytest.mark.parametrize("series, expected", [
    (uneven(2, [1]), [1]),
    (uneven(8, [4, 5, 6, 7], 6, peer=lambda rank: rank + 4), [4, 5, 6, 7]),
    (uneven(4, [2], 20, 21), []),
    (uneven(4, [2], steps=4), []),
    ([waiting(500, state=WAITING, call="MPI_Wait"), *[computing(500)] * 3], []),
    ([(computing(6) + waiting(6, 1)) * 40, computing(480, starved=0.5)], []),
], ids=["a-fifth-slower", "half-are-slow", "nearly-even", "too-short", "master-and-workers", "only-starved"])
def test_who_is_a_straggler(job, series, expected):
    forge_job(job.dir, series)
    assert sorted(stragglers(job.report())) == expected


def test_chance_makes_no_straggler_among_many_ranks(job):
    chance = random.Random(1)
    forge_job(job.dir, [[chance.choice(computing(1) + waiting(1)) for _ in range(300)] for _ in range(300)])
    assert job.report()["findings"] == []


def test_a_rank_that_lacks_a_cpu_is_named(job):
    forge_job(job.dir, [computing(400), computing(400, starved=0.6), computing(400, starved=0.1)])
    report = job.report()
    (finding,) = report.starved
    assert finding["ranks"] == [1] and "2.40 s, 60% of its time" in finding["text"]
    assert share(report["ranks"][1], "cpu_wait_ns") == pytest.approx(0.6)


@pytest.mark.parametrize("call, is_gap", [("MPI_Wait", True), ("MPI_Init", False)])
def test_a_gap_within_mpi_init_is_not_the_programs(job, call, is_gap):
    def add_traffic(record):
        record.transfers(1 - record.rank).progress(2, 0).progress(2.1, 50)
        if record.rank:
            record.gap(0, 2)

    absent = [(OUTSIDE, call, None, 0)] * 200
    forge_job(job.dir, [waiting(200, 1, call) + computing(100), absent + computing(100)],
              add_traffic=add_traffic, mpi=forge.OPEN_MPI)
    assert ("polling-gap" in job.report().finding_ids()) == is_gap


def sending(count, starved=0):
    return waiting(count, 2, "MPI_Wait", TRANSMITTING, starved)


def receiving(count, starved=0):
    return waiting(count, 1, "MPI_Wait", starved=starved)


@pytest.mark.parametrize("milliseconds, sender, receiver, is_slow", [
    (3, sending(100), receiving(100), True),
    (3, sending(30) + computing(70), receiving(30) + computing(70), True),
    (3, sending(100, 0.5), receiving(100), False),
    (3, sending(100), receiving(96) + receiving(4, 0.5), False),
    (60, sending(100, 0.5), receiving(100, 0.5), True),
    (3, sending(4) + computing(96), computing(100), False),
    (3, computing(100), receiving(100), False),
], ids=["both-wait", "both-also-compute", "starved-sender", "briefly-starved-receiver",
        "slower-than-any-cpu-wait", "receiver-polls-late", "sender-polls-late"])
def test_a_link_is_not_blamed_for_its_ranks(job, milliseconds, sender, receiver, is_slow):
    def add_traffic(record):
        for peer in {0, 1, 2} - {record.rank}:
            is_odd = (record.rank, peer) == (1, 2)
            record.transfers(peer, 12, 1000, ns=milliseconds * forge.MS if is_odd else 60_000)

    forge_job(job.dir, [receiving(100), sender, receiver], add_traffic=add_traffic)
    assert ("slow-link" in job.report().finding_ids()) == is_slow


@pytest.mark.parametrize("frames, call, function", [
    ("libmpi.so.12:: app:MPI_Recv:solve", "MPI_Recv", "solve"),
    ("libmpi.so.12::PMPI_Send libmpifort.so.12::pmpi_send_f08ts_ app::solve", "MPI_Send", "solve"),
    ("app::MPIDI_OFI_progress app::helper app::PMPI_Wait app::mpi_halo app::main", "MPI_Wait", "mpi_halo"),
    ("libmpi.so.40::PMPI_Barrier liboshmem.so.40::pshmem_barrier_all app::solve", "shmem_barrier_all", "solve"),
    ("libna.so.5:: libmercury.so.2::HG_Respond app::on_request libmercury.so.2::HG_Trigger app::main",
     "HG_Respond", "on_request"),
    ("libmpi.so.12:: perf.so::wrapper libmpifort.so.12::mpi_wait_ app::solve", "MPI_Wait", "solve"),
    ("libnccl-net.so:: libnccl.so.2:: libc.so.6::", "NCCL", None),
    ("libnccl-net.so:: libnccl.so.2::pncclAllReduce app::train", "ncclAllReduce", "train"),
    ("nvshmem_transport_libfabric.so:: app:nvshmem_quiet:solve", "nvshmem_quiet", "solve"),
    ("app::gasnetc_ofi_poll app::gex_Event_Wait app::solve", "gex_Event_Wait", "solve"),
])
def test_the_users_call_is_found_in_each_library(job, frames, call, function):
    """Frames are MODULE:CALLEE:FUNCTION, innermost first."""
    frames = [frame.split(":") for frame in frames.split()]
    record = forge.Record(0, 1, seconds=1, version=2)
    add_stacks(record, [module for module, _, _ in frames], [[(n, 8) for n in range(1, len(frames) + 1)]] * 2)
    add_samples(record, waiting(50)).save(job.dir)
    (job.dir / "symbols.tsv").write_text("".join(
        f"module\t{n:02x}\tno-lines\nframe\t8\t{callee}\t{name}\t\t0\n"
        for n, (_, callee, name) in enumerate(frames, 1)))
    assert [(site["call"], site["function"]) for site in job.report()["sites"]] == [(call, function)]


def test_text_top_folded_and_prometheus(job):
    forge_job(job.dir, uneven(2, [1], 6))
    for text in job.fiscope("report", job.dir).stdout, job.fiscope("top", job.dir).stdout:
        assert "25% of the time is communication, nearly all of it waiting." in text
        assert re.search(r"MPI_Allreduce +solve +solve.c:20 +25% +0 \(1\) +2.40 s \(0\) +late arrival: rank 1", text)
    assert job.fiscope("report", "--folded", job.dir).stdout == (
        "main;solve solve.c:20;MPI_Allreduce;[waiting] 2400000\n")
    metrics = promtool(job.fiscope("report", "--prometheus", job.dir).stdout)
    assert metrics["fiscope_communicating_ratio{}"] == metrics["fiscope_waiting_ratio{}"] == 0.25


@pytest.mark.parametrize("ranks", [2, 1000])
def test_the_page_is_readable_at_any_scale(job, ranks):
    forge_job(job.dir, uneven(ranks, [1], 6, steps=25), function=re.sub("[\n\udcff]", "", HOSTILE))
    source = job.fiscope("report", "--html", job.dir).stdout
    assert len(source) < 1 << 20 and not Page(source).all("img")
    figures = [figure["id"] for figure in render(job, source).all("figure")]
    assert figures[:3] == ["sites", "time-by-rank", "activity"]
    assert "rank 1: 100% not" in source


BY_TIME = "--metric", "run-time,communication-time", "--threshold"


def diff(job, before, after, *options, status=0):
    forge_job(job.cwd / "before", before)
    forge_job(job.cwd / "after", after)
    return job.fiscope("diff", *options, job.cwd / "before", job.cwd / "after", status=status).stdout


def test_diff_shows_a_real_improvement_and_fails_on_its_loss(job):
    slow, fast = uneven(2, [1], 4, 12), uneven(2, [], 8, 8)
    text = diff(job, slow, fast, *BY_TIME, 5)
    assert "after: 1.60 s (33%) shorter." in text
    assert re.search(r"MPI_Allreduce from solve +1.60 s +33% .* -1.60 s", text)
    times = json.loads(diff(job, fast, slow, *BY_TIME, 5, "--json", status=1))["times"]
    assert [time["metric"] for time in times if time["regression"]] == ["run-time", "communication-time"]


def forge_runs(job, calls, **runs):
    for name, (seconds, ns) in runs.items():
        record = forge.Record(0, 1, seconds=seconds).transfers(0, calls, 64).latencies(ns, calls, 64)
        add_stacks(record, ["solver"], [[(1, number)] for number in range(1, 5)])
        add_samples(record, (computing(1) + waiting(1)) * 50 * seconds).save(job.cwd / name)


@pytest.mark.parametrize("seconds, ns, status", [(4, 1000, 0), (2, 2000, 1)])
def test_a_threshold_alone_judges_latencies_and_not_the_run_time(job, seconds, ns, status):
    forge_runs(job, 500_000, before=(2, 1000), after=(seconds, ns))
    job.fiscope("diff", "--threshold", 20, "before", "after", status=status)
    job.fiscope("diff", *BY_TIME, 20, "before", "after", status=1 - status)


def test_a_latency_that_adds_no_time_fails_only_on_request(job):
    forge_runs(job, 1000, before=(2, 1000), after=(2, 2000))
    job.fiscope("diff", "--threshold", 20, "before", "after")
    job.fiscope("diff", "--metric", "completion-p50", "--threshold", 20, "before", "after", status=1)


def test_diff_takes_sampling_error_for_no_change(job):
    chance = random.Random(2)
    for _ in range(5):
        runs = [[[chance.choice(computing(3) + waiting(1)) for _ in range(length)]] * 2 for length in (400, 404)]
        text = diff(job, *runs, *BY_TIME, 0)
        assert "within the error" in text and "MPI_Allreduce" not in text


def test_damaged_profiles_and_names_do_no_harm(job):
    chance = random.Random(3)
    forge_job(job.dir, uneven(3, [1], steps=5, peer=lambda rank: (rank + 1) % 3))
    originals = {path: path.read_bytes() for path in (job.dir / "0.fsr", job.dir / "symbols.tsv")}
    for _ in range(40):
        for path, original in originals.items():
            data = bytearray(original)
            for _ in range(6):
                data[chance.randrange(*(4352, 5100) if path.suffix == ".fsr" else (len(data),))] = (
                    chance.choice([0, 9, 10, 24, 255, chance.randrange(256)]))
            path.write_bytes(data)
        job.fiscope("report", chance.choice(["--html", "--folded", "--detail"]), job.dir)
        for rank in job.report()["ranks"]:
            assert (rank["communicating_ns"] or 0) <= (rank["profiled_ns"] or 0) <= rank["duration_ns"]
