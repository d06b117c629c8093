# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope run announces deadlocks, ends hung jobs when asked to, and ends no healthy one."""

import os
import re
import signal
import time

import harness
import pytest
from diagnose.diagnosis import await_pending, causes, start_fault

KILL = ["--hang-after", "2s", "--on-hang", "kill"]
mpich = pytest.mark.parametrize("mpi", ["mpich"], indirect=True)


def read_until(process, words):
    """The lines of a running command's errors, up to the first that has the words."""
    lines = []
    while not lines or words not in lines[-1]:
        lines.append(process.stderr.readline())
        assert lines[-1], lines
    return "".join(lines)


@mpich
@pytest.mark.parametrize("fault, finding, words", [
    ("wrong_collective", "collective-mismatch", "rank 2 called MPI_Bcast"),
    ("absent_from_fence", "waited-on", "Rank 3 .* outside MPI")])
def test_a_hung_job_is_ended_with_its_diagnosis(job, mpi, fault, finding, words):
    errors = job.finish(start_fault(job, mpi, "one-node", fault, *KILL), status=124).stderr
    assert re.search(rf"nothing has moved for .*{words}", errors, re.S)
    assert (job.dir / "hang.txt").read_text() in errors
    await_pending(job, lambda state: all(rank["state"] != "running" for rank in state["ranks"]))
    (cause,) = causes(job.report())
    assert cause["id"] == finding and "This was the state when" in cause["text"]


@mpich
def test_a_wait_for_any_of_several_sleepers_meets_the_limit(job, mpi):
    run = start_fault(job, mpi, "one-node", "sleeping_workers", *KILL)
    assert "rank 0 in MPI_Recv" in job.finish(run, status=124).stderr


@mpich
def test_a_wait_for_a_rank_that_only_computes_meets_the_limit(job, mpi):
    run = start_fault(job, mpi, "one-node", "computing_workers", *KILL, ranks=2)
    assert "rank 0 in MPI_Recv" in job.finish(run, status=124, timeout=30).stderr


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_a_deadlock_is_announced_once_with_no_option_and_left_running(job, mpi):
    run = start_fault(job, mpi, "one-node", "probe_cycle", ranks=2)
    assert re.search("is deadlocked.* in MPI_Probe .* cycle", read_until(run, "For more"), re.S)
    time.sleep(3)
    assert run.poll() is None
    run.terminate()
    assert "deadlocked" not in job.finish(run, status=None).stderr


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_threads_of_the_library_and_blocked_threads_do_not_hide_a_deadlock(job, mpi):
    start_fault(job, mpi, "one-node", "cycle_of_workers", ranks=2)
    await_pending(job, lambda state: [wait["proven"] for wait in state["waits"]] == [True] and re.search(
        r"waited ([3-9]|\d\d)\.", state["waits"][0]["text"]), 2)


@mpich
def test_a_thread_that_has_never_called_mpi_may_yet_end_a_cycle(job, mpi):
    run = start_fault(job, mpi, "one-node", "late_senders", ranks=2)
    (wait,) = await_pending(job, lambda state: re.search(r"waited ([2-9]|\d\d)\.", str(state["waits"])), 2)["waits"]
    (job.cwd / "go").touch()
    job.finish(run)
    assert not wait["proven"] and "no deadlock if another of their threads can still act" in wait["text"]


@pytest.mark.parametrize("scene, placed", [
    pytest.param(scene, shape, id=scene) for scene, shape in zip(
        ["exchanges", "listeners", "overlap", "checkpoint", "checkpoint_by_worker", "quiet"],
        harness.SHAPES)], indirect=["placed"])
def test_a_job_that_makes_progress_or_waits_for_nobody_is_left_alone(job, scene, placed):
    assert "has moved" not in job.finish(start_fault(job, *placed, scene, *KILL, ranks=2)).stderr
    assert causes(job.report()) == []


@mpich
def test_time_spent_suspended_does_not_count(job, mpi):
    """One rank sleeps while the other waits, for less than the limit but for the suspension."""
    run = start_fault(job, mpi, "one-node", "short_nap", "--hang-after", "4s", "--on-hang", "kill",
                      ranks=2)
    # Any sooner, and the files read at start-up would be noticed after the resume, as progress.
    state = await_pending(job, lambda state: state["waits"], 2)
    for number, seconds in (signal.SIGSTOP, 4.5), (signal.SIGCONT, 0):
        for rank in state["ranks"]:
            os.kill(rank["pid"], number)
        time.sleep(seconds)
    assert "has moved" not in job.finish(run).stderr


@mpich
def test_a_job_that_cannot_be_seen_is_not_ended(job, mpi):
    run = start_fault(job, mpi, "one-node", "exchanges", *KILL, ranks=2, FI_PERF_MPI=0)
    assert "cannot see the job, and does nothing until it can: its MPI calls" in job.finish(run).stderr


def test_a_job_with_no_record_is_said_to_be_unseen_long_before_the_limit_and_then_seen(job):
    """The job starts only once the watchdog has spoken, which it must do within 5 s."""
    script = 'for i in $(seq 50); do [ -e go ] && exec "$@"; sleep 0.1; done; exit 3'
    run = job.start(harness.FISCOPE, "run", "-o", job.dir, "--hang-after", "1h", "--", "sh", "-c", script,
                    "sh", harness.program("diagnose/fabric_faults"), "idle_agents", libfabric="2.6", hook=None)
    assert "no process has left a record" in read_until(run, "cannot see the job")
    (job.cwd / "go").touch()
    read_until(run, "can now see the job")


@pytest.mark.parametrize("options, problem", [
    (["--on-hang", "kill"], "--on-hang needs --hang-after"),
    (["--hang-after", "5m", "--on-hang", "abort"], "takes report or kill"),
    (["--hang-after", "soon"], "--hang-after takes a time")])
def test_wrong_hang_options(job, options, problem):
    assert problem in job.fiscope("run", *options, "--", "true", status=2).stderr
