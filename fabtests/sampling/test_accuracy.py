# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The time profile of real jobs, against their own clocks and against a PMPI timer."""

import harness
from sampling import profiling
from sampling.profiling import mark, run_timed, run_workload, share, stragglers, where
import pytest

pytestmark = pytest.mark.alone
OPEN_MPI = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)


def check_shares(report, truth, points):
    assert {rank["rank"]: share(rank) for rank in report["ranks"]} == pytest.approx(truth, abs=points / 100)
    for rank in report["ranks"]:
        assert rank["waiting_ns"] <= rank["communicating_ns"] <= rank["profiled_ns"] <= rank["duration_ns"]


def had_cpus(report):
    """Other work on the machine makes ranks late by turns. Shares must be true even then."""
    return all(share(rank, "cpu_wait_ns") < 0.1 for rank in report["ranks"])


def test_an_imbalance_is_measured_and_placed(job, placed):
    mpi, shape = placed
    report, truth = run_workload(job, mpi, 2, "imbalance", 50, shape=shape)
    check_shares(report, truth, 1)
    assert sum(site["ns"] for site in report["sites"]) == sum(
        rank["communicating_ns"] for rank in report["ranks"])
    sites = {where(site): site for site in report["sites"]}
    reduce, receive, send = (sites[call, mark("workloads.c", name)] for call, name in [
        ("MPI_Allreduce", "reduce"), ("MPI_Recv", "receive"), ("MPI_Send", "send")])
    assert (reduce["function"], reduce["file"]) == ("reduce", "workloads.c")
    assert [(site["count"], site["bytes"]) for site in (reduce, receive, send)] == [
        (100, 400), (50, 50 * 4096), (50, 50 * 4096)]
    assert report["mpi_peers"] == [{"from": 0, "to": 1, "count": 50, "bytes": 50 * 4096, "same_node": True}]
    assert send["fabric_bytes"] == (0 if shape == "one-node" else 50 * 4096)
    if had_cpus(report):
        (finding,) = report["findings"]
        assert (finding["id"], finding["ranks"][0]) == ("straggler", 1)
        # Rank 0 is late too, for its message.
        costs = [sum(cause["caused_ns"] for cause in report["causes"] if cause["rank"] == rank) for rank in (0, 1)]
        assert costs == pytest.approx([200e6, 900e6], abs=0.05 * report["ranks"][0]["profiled_ns"])
        assert f"MPI_Allreduce at workloads.c:{reduce['line']}" in finding["text"]
        assert (reduce["waited_for"], receive["waited_for"]) == (1, 0)


@pytest.mark.parametrize("workload, steps, late, mpi, shape", [
    ("short-steps", 4000, [], "openmpi", "one-node"),
    ("short-steps", 4000, [], "mpich", "two-nodes"),
    ("short-steps", 4000, [], "openmpi", "rerouted"),
    ("joins-worker", 40, [], "mpich", "one-node"),
    ("only-copies", 1000, [], "mpich", "one-node"),
    ("tests-while-computing", 12, [], "mpich", "one-node"),
    ("tests-while-computing", 12, [], "openmpi", "rerouted"),
    ("worker-communicates", 40, [1], "mpich", "one-node"),
    ("file-io", 80, [], "mpich", "one-node"),
    ("checkpoint", 120, [0], "openmpi-5", "one-node"),
    ("takes-turns", 35, [0, 1], "impi", "one-node"),
    ("root-writes", 48, [0], "mpich", "two-nodes"),
    ], indirect=["mpi"])
def test_a_share_is_within_a_point_and_blames_the_right_rank(job, mpi, shape, workload, steps, late):
    report, truth = run_workload(job, mpi, 2, workload, steps, shape=shape)
    check_shares(report, truth, 1)
    assert sorted(stragglers(report)) == late or not had_cpus(report)


@OPEN_MPI
@pytest.mark.parametrize("workload, steps", [("imbalance", 100), ("takes-turns", 100), ("root-writes", 100)])
def test_a_cured_job_has_no_finding(job, mpi, workload, steps):
    report, truth = run_workload(job, mpi, 2, workload, steps, "cured")
    check_shares(report, truth, 1)
    assert report["findings"] == [] or not had_cpus(report)


def check_against_timer(report, timer):
    check_shares(report, timer.shares, 1.5)
    assert {call["call"]: (call["count"], call["sent_bytes"]) for call in report["mpi_calls"]} == {
        call: (count, timer.sent[call]) for call, count in timer.counts.items()}


@OPEN_MPI
def test_lammps_agrees_with_a_pmpi_timer(job, mpi):
    report, timer = run_timed(job, mpi, 2, harness.need_program("lmp"), "-log", "none", "-in",
                              profiling.HERE / "melt.lammps", "-var", "seconds", 2)
    check_against_timer(report, timer)
    top = report["sites"][0]
    assert top["function"].startswith("LAMMPS_NS::CommBrick::") and top["line"] is None
    assert "-dbgsym" in job.fiscope("report", job.dir).stdout


@OPEN_MPI
def test_another_tools_own_calls_are_not_the_programs(job, mpi):
    report, timer = run_timed(job, mpi, 2, profiling.build(mpi, "workloads.c"), "root-writes", 48)
    check_against_timer(report, timer)
    assert {site["file"] for site in report["sites"]} == {"workloads.c"}


@OPEN_MPI
def test_a_wait_for_a_send_is_a_late_receiver(job, mpi):
    top = run_workload(job, mpi, 2, "late-receiver", 20)[0]["sites"][0]
    assert where(top) == ("MPI_Wait", mark("workloads.c", "wait for a send"))
    assert top["waited_for"] == 1 and top["late_receiver_ns"] > top["ns"] / 2 and top["late_sender_ns"] == 0


@OPEN_MPI
def test_a_wrappers_time_goes_to_its_callers(job, mpi):
    top = run_workload(job, mpi, 2, "wrappers", 30)[0]["sites"][0]
    assert (top["function"], top["line"], top["count"]) == ("global_sum", mark("workloads.c", "wrapped"), 120)
    assert sum(caller["ns"] for caller in top["callers"]) == top["ns"]
    first = top["callers"][0]
    assert (first["function"], first["line"], first["count"]) == ("residual", mark("workloads.c", "residual"), 60)


@OPEN_MPI
def test_a_call_that_ends_its_function_has_its_own_line(job, mpi):
    top = run_workload(job, mpi, 2, "tail-calls", 20)[0]["sites"][0]
    assert (*where(top), top["function"]) == ("MPI_Barrier", mark("workloads.c", "tail call"), "synchronise")
    assert top["callers"][0]["line"] == mark("workloads.c", "before the tail call")


@OPEN_MPI
def test_a_progress_thread_does_not_make_its_rank_look_idle(job, mpi):
    report, truth = run_workload(job, mpi, 1, "progress-thread", 40)
    check_shares(report, truth, 1)
    (other,) = report["other_threads"]
    assert other["site"].startswith("MPI_Iprobe at workloads.c:")


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"], indirect=True)
def test_fortran_sites_are_in_the_program(job, mpi):
    harness.need_program("gfortran")
    source = profiling.HERE / "reduce.F90"
    if mpi.name == "mpich":
        # Its modules are those of another gfortran, so the program gets by with mpif.h.
        job.run(mpi.bin / "mpifort", "-g", "-DOLD", "-o", "reduce", source, f"-Wl,-rpath,{mpi.bin.parent}/lib",
                hook=None, MPICH_FC="gfortran")
    else:
        job.run(mpi.bin / "mpifort", "-g", "-o", "reduce", source, hook=None)
    sites = profiling.run(job, mpi, 2, "./reduce")[0]["sites"]
    assert {(*where(site), site["function"], site["count"]) for site in sites} == {
        ("MPI_Allreduce", mark("reduce.F90", "reduce"), "sum_up", 24),
        ("MPI_Barrier", mark("reduce.F90", "barrier"), "reduce", 24)}


@OPEN_MPI
def test_mpi4py_gets_mpi_names(job, mpi):
    if job.run("/usr/bin/python3", "-c", "import mpi4py", hook=None, status=None).returncode:
        harness.missing("python3-mpi4py")
    report, _ = profiling.run(job, mpi, 2, "/usr/bin/python3", "-c", """
import time
from mpi4py import MPI
world = MPI.COMM_WORLD
for step in range(12):
    time.sleep(0.03 * world.rank)
    world.Barrier()
    time.sleep(0.03 * world.rank)
    world.send(step, 0) if world.rank else world.recv(source=1)
""")
    assert {(site["call"], site["function"], site["count"]) for site in report["sites"][:2]} == {
        ("MPI_Barrier", "Python", 24), ("MPI_Mprobe", "Python", 12)}


@OPEN_MPI
def test_calls_beneath_mpi_take_no_samples(job, mpi):
    report, _ = run_workload(job, mpi, 2, "imbalance", 20, shape="rerouted")
    assert report["other_threads"] == [] and report.op("fi_cq_read")["empty"] > 0
    assert all(profiling.SAMPLES not in profiling.block_types(path) for path in job.dir.glob("*.fsr"))


@OPEN_MPI
def test_without_the_layer_no_figure_needs_it(job, mpi):
    report, _ = run_workload(job, mpi, 2, "imbalance", 30, shape="rerouted", FI_PERF_MPI=0)
    assert report.finding_ids() == ["mpi-unmeasured"] and "FI_PERF_MPI=0" in report["findings"][0]["text"]
    assert [report[key] for key in ("profile", "efficiency", "sites", "mpi_peers")] == [None, None, [], []]
    assert [rank["communicating_ns"] for rank in report["ranks"]] == [None, None] and report["peers"]


def run_paced(job, *arguments, **variables):
    inside, whole = job.run(harness.program("sampling/paced"), *arguments, **variables).stdout.split()
    report = job.report()
    return report, report["ranks"][0], float(inside), float(whole)


@pytest.mark.parametrize("provider", ["tcp", "shm"])
@pytest.mark.parametrize("pattern", ["polls-while-computing", "spins-then-computes", "sends-while-computing"])
def test_a_program_on_libfabric_is_within_three_points(job, provider, pattern):
    _, rank, inside, whole = run_paced(job, provider, pattern)
    assert share(rank) == pytest.approx(inside / whole, abs=0.03)


@pytest.mark.parametrize("provider", ["tcp", "shm"])
def test_a_program_that_spins_on_its_queue_is_waiting(job, provider):
    report, rank, _, _ = run_paced(job, provider, "spins")
    assert share(rank, "waiting_ns") > 0.85 and where(report["sites"][0])[0] == "fi_cq_read"


def test_a_refused_post_is_a_wait_at_its_own_site(job):
    top = run_paced(job, "udp", "is-refused")[0]["sites"][0]
    assert (top["call"], top["function"]) == ("fi_recv", "post_in_vain") and top["waiting_ns"] > top["ns"] / 2


@pytest.mark.parametrize("pattern, is_main", [("sends-while-computing", False), ("spins", True)])
def test_a_worker_stands_for_a_sleeping_main_thread_and_a_progress_thread_does_not(job, pattern, is_main):
    report, *_ = run_paced(job, "tcp", pattern, "in-thread")
    assert any(not thread["main"] for thread in report["other_threads"]) == is_main


@pytest.mark.parametrize("pattern", ["blocks", "sleeps-on-descriptor"])
def test_a_program_that_sleeps_for_its_queue_is_waiting(job, pattern):
    _, rank, inside, whole = run_paced(job, "udp", pattern)
    assert share(rank, "waiting_ns") == pytest.approx(inside / whole, abs=0.03)


@pytest.mark.parametrize("seconds", [-3600, -0.5, 0.5, 3600])
def test_a_step_of_the_wall_clock_loses_nothing(job, seconds):
    _, rank, inside, whole = run_paced(job, "udp", "blocks", WALL_CLOCK_STEP=seconds,
                                       LD_PRELOAD=harness.program("sampling/.libs/stepped_clock.so"))
    assert rank["profiled_ns"] / 1e9 == pytest.approx(whole, abs=0.1)
    assert share(rank) == pytest.approx(inside / whole, abs=0.03)


@OPEN_MPI
def test_a_step_of_the_wall_clock_loses_nothing_of_an_mpi_job(job, mpi):
    preload = harness.program("sampling/.libs/stepped_clock.so")
    report, _ = profiling.run(job, mpi, 2, "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', preload,
                              profiling.build(mpi, "workloads.c"), "imbalance", 60, WALL_CLOCK_STEP=-3600)
    assert report["sites"][0]["waited_for"] is not None
    whole = report["ranks"][0]
    window = job.report("--from", 0, "--to", f"{whole['duration_ns'] // 2}ns")["ranks"][0]
    assert 0 < window["profiled_ns"] < whole["profiled_ns"]
    assert share(window) == pytest.approx(share(whole), abs=0.1) or not had_cpus(report)
