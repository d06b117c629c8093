# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The views stay short and true where there are many ranks or sites."""

import re

import pytest
from diagnose import forge
from diagnose.forge_mpi import Rank
from diagnose.test_views import Page
from sampling.mpi_records import Call, forge_mpi_job

pytestmark = pytest.mark.sanitized


def figure(job, name):
    return re.search(rf"<figure id={name}\b.*?</figure>", job.fiscope("report", "--html", job.dir).stdout, re.S)[0]


def test_time_that_is_spread_over_many_sites_is_all_accounted_for(job):
    forge_mpi_job(job.dir, [[Call(9, 1, path=f"app::step{site}:9 app::main:1", code={f"app::step{site}:3": 9})
                             for site in range(100)] * 3] * 2)
    assert "and 92 more, with 9.2% of the time" in job.fiscope("report", job.dir).stdout
    assert "9.3% 93 other sites" in figure(job, "sites")
    callers = figure(job, "callers")
    assert callers.count("class=name") == 15
    assert re.search(r"8\.8%\s*88 others", Page(callers).text)


def test_bars_of_many_ranks_show_both_extremes(job):
    forge_mpi_job(job.dir, [[Call(9, 1) if rank % 4 == 1 else Call(5, 5)] * 30 for rank in range(256)])
    outside = dict(re.findall(r"rank (\d+): (\d+)% not communicating", figure(job, "time-by-rank")))
    assert len(outside) == 128 and (outside["0"], outside["1"]) == ("50", "90")


@pytest.mark.parametrize("cpu_wait, verdict", [(0, "no one cause was found"), (0.5, "lacked a CPU for 50% of the run")])
def test_a_wait_is_late_arrival_only_if_a_rank_was_late(job, cpu_wait, verdict):
    """Every rank is in the collective throughout, so none is late."""
    forge_mpi_job(job.dir, [[Call(0, 10)] * 30] * 3, lambda rank: {"main_runs": 1 - cpu_wait, "main_waits": cpu_wait})
    text = job.fiscope("report", job.dir).stdout
    assert "late arrival" not in text and verdict in text


def test_top_sorts_a_late_rank_first(job):
    forge_mpi_job(job.dir, [[Call(9, 1) if rank == 41 else Call(5, 5)] * 30 for rank in range(48)])
    assert re.search(r"(?m)^ +rank +host.*\n +41 ", job.fiscope("top", "--sort", "computing", job.dir).stdout)


@pytest.mark.parametrize("cpu_wait, reason", [(0, "data moving"), (0.8, "waiting")])
def test_ranks_that_lack_cpus_are_not_said_to_move_data(job, cpu_wait, reason):
    forge_mpi_job(job.dir, [[Call(0, 10)] * 30] * 2, lambda rank: {"main_runs": 1 - cpu_wait, "main_waits": cpu_wait})
    assert re.search(rf"(?m)^  MPI_Allreduce .*\)  {reason}$", job.fiscope("report", job.dir).stdout)


def test_a_rank_that_explains_little_of_a_wait_is_not_named(job):
    steps = [[Call(10 * (rank == 1 and step < 10), 10 * (rank != 1 or step >= 10)) for step in range(100)] for rank in (0, 1)]
    forge_mpi_job(job.dir, steps, lambda rank: {"main_runs": 0.2, "main_waits": 0.8})
    assert re.search(r"(?m)^  MPI_Allreduce .*\)  waiting$", job.fiscope("report", job.dir).stdout)


def hung_ring(job, ranks, posted):
    for number in range(ranks):
        peer = (number + 1) % ranks
        last = [(forge.TRECV, peer, 8, forge.PENDING)] * (number in posted)
        Rank(number, ranks).receive(peer, 8).with_history(ranks, last).save(job.dir)
    return job.fiscope("pending", job.dir).stdout


def test_ranks_in_a_deadlock_are_not_said_to_move_data(job):
    hung_ring(job, 2, [])
    assert re.search(r"(?m)^  MPI_Recv .*\)  waiting$", job.fiscope("report", job.dir).stdout)


def test_pending_keeps_the_cause_of_an_mpi_hang_on_the_screen(job):
    text = hung_ring(job, 40, range(40))
    assert "in a cycle" in text and "36 ranks not shown" in text and len(text.splitlines()) <= 30
    assert "finished last" in job.fiscope("pending", "--rank", 7, job.dir).stdout


def test_pending_lists_only_the_mpi_ranks_that_have_transfers_outstanding(job):
    text = hung_ring(job, 40, [33])
    assert re.findall(r"(?m)^Rank .*", text) == ["Rank 33 (pid 1033 on n33): killed, polling to the end"]
    assert "not shown" not in text
