# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real jobs record the facts that the findings of lost time need. Generated records judge the figures."""

from harness import Mpi, program
from sampling import profiling

OPEN_MPI = Mpi("openmpi")


def run_fault(job, name):
    return profiling.run(job, OPEN_MPI, 2, OPEN_MPI.compile("fabtests/slow/faults.c"), name)[0]


def line(mark):
    return f"faults.c:{profiling.mark('../slow/faults.c', mark)} "


def test_a_receive_that_nobody_drives(job):
    (finding,) = run_fault(job, "undriven-receive").take_findings("no-progress")
    assert finding["ranks"] == [1, 0]
    assert "messages of 1 MiB from rank 0" in finding["text"] and "with MPI_Irecv at faults.c:" in finding["text"]
    assert f"only in MPI_Wait at {line('late wait')}" in finding["text"]
    assert f"in MPI_Send at {line('blocked send')}" in finding["text"]


def test_a_loop_of_tiny_calls(job):
    (finding,) = run_fault(job, "tiny-calls").take_findings("tiny-calls")
    assert "calls MPI_Sendrecv at faults.c:" in finding["text"] and "with 4 B in each call" in finding["text"]


def test_an_mpi_server_that_sleeps_between_probes(job):
    (finding,) = run_fault(job, "sleeping-server").take_findings("polling-gap")
    assert finding["ranks"] == [1] and f"between polls with MPI_Iprobe at {line('poll')}" in finding["text"]


def test_a_libfabric_server_that_sleeps_between_polls(job):
    job.run(program("slow/server"))
    (finding,) = job.report().take_findings("polling-gap")
    assert finding["ranks"] == [1] and "sleeps for about" in finding["text"] and not finding["explained_by"]


def test_a_rank_that_slows_down(job):
    (finding,) = run_fault(job, "slows-down").slowdowns
    assert finding["ranks"][0] == 1 and "The cause is on the host" in finding["text"]
