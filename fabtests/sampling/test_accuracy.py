# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The time profile of real MPI jobs, against a PMPI timer.

FISCOPE_ACCURACY=full makes the runs longer and the bounds strict. It needs two idle cores.
"""

import os
import statistics

import harness
from sampling import profiling
from sampling.profiling import FULL, mark, run_timed, run_workload, share, where
import pytest

pytestmark = pytest.mark.alone
OPEN_MPI = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)


def check_shares(report, truth, points):
    """Short runs get three standard errors on top."""
    for rank in report["ranks"]:
        expected, samples = truth.shares[rank["rank"]], rank["profiled_ns"] / 1e7
        print(f"rank {rank['rank']}: {share(rank):.1%} of {samples:.0f} samples, timer {expected:.1%},"
              f" CPU wait {share(rank, 'cpu_wait_ns'):.0%}, load {os.getloadavg()[0]:.1f}")
    for rank in report["ranks"]:
        allowance = 0 if FULL else 1.5 / (rank["profiled_ns"] / 1e7) ** 0.5
        assert share(rank) == pytest.approx(truth.shares[rank["rank"]], abs=points / 100 + allowance)
        assert rank["waiting_ns"] <= rank["communicating_ns"] <= rank["profiled_ns"] <= rank["duration_ns"]
    assert sum(site["ns"] for site in report["sites"]) == sum(
        rank["communicating_ns"] for rank in report["ranks"])


@pytest.mark.parametrize("mpi", ["openmpi", "mpich", "impi"], indirect=True)
def test_an_imbalance_is_measured_and_placed(job, mpi):
    report, truth = run_timed(job, mpi, 2, profiling.build(mpi, "workloads.c"), "imbalance",
                              300 if FULL else 80)
    check_shares(report, truth, 3)
    sites = {where(site): site for site in report["sites"]}
    reduce, receive = (("MPI_Allreduce", mark("workloads.c", "reduce")),
                       ("MPI_Recv", mark("workloads.c", "receive")))
    assert set(list(sites)[:2]) == set(truth.top_lines(2)) == {reduce, receive}
    assert (sites[reduce]["function"], sites[reduce]["file"]) == ("reduce", "workloads.c")
    assert (sites[reduce]["waited_for"], sites[receive]["waited_for"]) == (1, 0)
    if FULL or not report.starved:
        (finding,) = report["findings"]
        assert (finding["id"], finding["ranks"]) == ("straggler", [1])
        assert f"MPI_Allreduce at workloads.c:{reduce[1]}" in finding["text"]


@pytest.mark.parametrize("mpi", ["impi"], indirect=True)
def test_a_wait_in_shared_memory_is_owned_up_to_and_blames_nobody(job, mpi):
    launcher = ["shm" if word == "pt2pt" else word for word in mpi.launcher(2, "rerouted")]
    job.run(*launcher, profiling.build(mpi, "workloads.c"), "imbalance", 40)
    assert job.report().finding_ids() == ["partial-bypass"]
    assert "waits in shared memory are unseen" in job.fiscope("report", job.dir).stdout


def run_lammps(job, mpi, **options):
    return run_timed(job, mpi, 2, harness.need_program("lmp"), "-log", "none", "-in",
                     profiling.HERE / "melt.lammps", "-var", "seconds", 10 if FULL else 2, **options)


@OPEN_MPI
def test_lammps_with_short_steps(job, mpi):
    report, truth = run_lammps(job, mpi)
    check_shares(report, truth, 5)
    top = report["sites"][0]
    assert top["function"].startswith("LAMMPS_NS::CommBrick::") and top["line"] is None
    assert top["call"] in [call for (call, _, _), _ in truth.sites.most_common(1 if FULL else 3)]
    assert "-dbgsym" in job.fiscope("report", job.dir).stdout


@OPEN_MPI
@pytest.mark.skipif(not FULL, reason="needs two idle cores")
def test_brief_computing_between_calls_does_not_bias_a_busy_rank(job, mpi):
    errors = []
    for run in range(13):
        job.dir = job.cwd / f"run{run}"
        report, truth = run_lammps(job, mpi)
        check_shares(report, truth, 5)
        errors.append(share(report["ranks"][0]) - truth.shares[0])
    assert statistics.mean(errors) == pytest.approx(0, abs=0.015)


@OPEN_MPI
@pytest.mark.parametrize("workload, steps", [("ping-pong", 30), ("overlap", 30), ("bandwidth", 150)])
def test_the_extremes(job, mpi, workload, steps):
    if workload != "overlap" and not FULL:
        pytest.skip("needs two idle cores")
    report, truth = run_timed(job, mpi, 1 if workload == "overlap" else 2,
                              profiling.build(mpi, "workloads.c"), workload, steps * (8 if FULL else 1))
    check_shares(report, truth, 5)
    assert report["findings"] == []


@OPEN_MPI
def test_balanced_runs_give_no_finding(job, mpi):
    for run in range(20 if FULL else 1):
        job.dir = job.cwd / f"run{run}"
        report = run_workload(job, mpi, 2, "balanced", 250 if FULL else 100)
        assert report["findings"] == [] and not (FULL and report.starved)


@OPEN_MPI
@pytest.mark.skipif(not FULL, reason="needs two idle cores")
def test_a_rank_that_is_a_fifth_slower_is_found(job, mpi):
    (finding,) = run_workload(job, mpi, 2, "slightly-slow", 300)["findings"]
    assert (finding["id"], finding["ranks"]) == ("straggler", [1])


@OPEN_MPI
def test_a_late_receiver_is_told_from_a_late_sender(job, mpi):
    top = run_workload(job, mpi, 2, "late-receiver", 30)["sites"][0]
    assert where(top) == ("MPI_Ssend", mark("workloads.c", "synchronous send"))
    assert top["waited_for"] == 1 and top["late_receiver_ns"] > 0 == top["late_sender_ns"]


@OPEN_MPI
def test_a_progress_thread_does_not_make_its_rank_look_idle(job, mpi):
    report = run_workload(job, mpi, 1, "progress-thread", 30)
    (other,) = report["other_threads"]
    assert share(report["ranks"][0]) < 0.25 and share(other) > 0.6
    assert other["site"].startswith("MPI_Iprobe at workloads.c:")


@OPEN_MPI
def test_fortran_gets_mpi_names(job, mpi):
    harness.need_program("gfortran")
    job.run(mpi.bin / "mpifort", "-g", "-o", "reduce", profiling.HERE / "reduce.F90", hook=None)
    sites = profiling.run(job, mpi, 2, "./reduce")["sites"]
    assert {(*where(site), site["function"]) for site in sites[:2]} == {
        ("MPI_Allreduce", mark("reduce.F90", "reduce"), "sum_up"),
        ("MPI_Barrier", mark("reduce.F90", "barrier"), "reduce")}


@OPEN_MPI
def test_mpi4py_gets_mpi_names(job, mpi):
    if job.run("/usr/bin/python3", "-c", "import mpi4py", hook=None, status=None).returncode:
        harness.missing("python3-mpi4py")
    report = profiling.run(job, mpi, 2, "/usr/bin/python3", "-c", """
import time
from mpi4py import MPI
world = MPI.COMM_WORLD
for step in range(12):
    time.sleep(0.03 * world.rank)
    world.Barrier()
    time.sleep(0.03 * world.rank)
    world.send(step, 0) if world.rank else world.recv(source=1)
""")
    assert {site["call"] for site in report["sites"][:2]} == {"MPI_Barrier", "MPI_Mprobe"}
    assert all(site["waiting_ns"] > site["ns"] / 2 for site in report["sites"][:2])
