# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The causes and bounds of simulated jobs, against what a cure and a perfect network really save."""

import random

from diagnose.forge import MS
from sampling.mpi_records import forge_mpi_job
from sampling.simulator import Simulation, collective, compute, exchange, receive, send, write_file
import pytest

pytestmark = pytest.mark.sanitized
STEPS = range(200)


def work(rank, step, ms=10, jitter=0.1):
    return max(random.Random(1000 * rank + step).gauss(ms, jitter), 1)


def neighbours(rank, size):
    return [peer for peer in (rank - 1, rank + 1) if 0 <= peer < size]


def turns_beside_an_idle_rank(rank, size, cured):
    for step in STEPS if rank < size - 1 else []:
        yield compute(dynamics=10, radiation=10 * (step % (size - 1) == rank and not cured))
        yield collective(20, range(size - 1))
    yield collective(30, range(size))


def turns_on_a_grid_with_boundaries(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (step % size == rank and not cured))
        yield from (exchange(10, [peer]) for peer in neighbours(rank, size))
        yield collective(20, range(size))


def nodes_in_turn(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (step // 50 % 2 == rank // 4 and not cured))
        yield collective(20, range(size))


def slow_boundary_rank(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (rank == 0 and not cured))
        yield from (exchange(10 + peer - rank, [peer]) for peer in neighbours(rank, size))
        yield collective(20, range(size))


def slow_rank_of_a_second_code(rank, size, cured):
    for step in STEPS:
        if rank < 6:
            yield compute(dynamics=work(rank, step, 14))
        else:
            yield compute(spread=work(rank, step, 14), radiation=6 * (rank == 7 and not cured))
            yield collective(25, range(6, 8))
        yield collective(30, range(size))


def serial_root(rank, size, cured):
    for _ in STEPS:
        yield compute(dynamics=10)
        if rank:
            yield from (send(10, 0), receive(11, 0))
        else:
            yield from (receive(12, peer) for peer in range(1, size))
            yield compute(radiation=10 * (not cured))
            yield from (send(13, peer) for peer in range(1, size))


def wavefront(rank, size, cured):
    for step in range(320):
        yield from [receive(10, rank - 1)] * (rank > 0)
        yield compute(sweep=5, radiation=3 * (rank == 4 and not cured))
        yield from [send(11, rank + 1)] * (rank < size - 1) + [collective(20, range(size))] * (step % 8 == 7)


def root_writes_through_mpi(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step, 5))
        yield from [write_file(15, 20)] * (rank == 0 and not cured)
        yield collective(20, range(size))


def two_causes_at_once(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (rank == 2 and not cured),
                      chemistry=7 * (rank > 4 and not cured))
        yield collective(20, range(size))


def small_excess_in_much_jitter(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step, jitter=1.5), radiation=3 * (rank == 17 and not cured))
        yield collective(20, range(size))


def writer_that_nobody_waits_for(rank, size, cured):
    for _ in STEPS:
        if rank == size - 1:
            yield from (receive(40, 0), compute(blocked=18 * (not cured)))
        else:
            yield from (compute(dynamics=14), collective(20, range(size - 1), 6))
            yield from [send(21, size - 1)] * (rank == 0)


def late_in_different_halves_of_a_step(rank, size, cured):
    for _ in STEPS:
        yield from (compute(dynamics=10, radiation=8 * (rank == 2 and not cured)), exchange(10, neighbours(rank, size), 2))
        yield from (compute(dynamics=5, chemistry=7 * (rank == 6 and not cured)), collective(20, range(size), 2))


def all_but_one_are_late(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (rank != 1 and not cured))
        yield collective(20, range(size))


def most_are_late_for_their_neighbours(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (rank > 1 and not cured))
        yield from (exchange(10, neighbours(rank, size)), collective(20, range(size)))


def one_of_many_is_early(rank, size, cured):
    for step in STEPS:
        yield from (compute(dynamics=work(rank, step, 10 if rank else 5)), collective(20, range(size)))


def master_that_only_waits(rank, size, cured):
    for step in STEPS:
        if rank:
            yield from (compute(dynamics=work(rank, step)), send(10, 0), receive(11, 0))
        else:
            yield from (call for peer in range(1, size) for call in (receive(12, peer), send(13, peer)))


def output_in_rank_order(rank, size, cured):
    for _ in range(50):
        yield from [compute(dynamics=20)] + [receive(10, rank - 1)] * (rank > 0 and not cured)
        yield from [compute(output=5)] + [send(11, rank + 1)] * (rank < size - 1 and not cured)
        yield collective(30, range(size))


def ensemble(rank, steps, late, transfer_ms=0.05):
    """Each four ranks are a member, and the members meet only at the end."""
    for step in range(steps):
        yield compute(dynamics=work(rank, step), radiation=10 * late)
        yield collective(20, range(rank // 4 * 4, rank // 4 * 4 + 4), transfer_ms)


def late_in_a_faster_member(rank, size, cured):
    yield from ensemble(rank, 150, rank == 5 and not cured, 20 if rank < 4 else 0.05)
    yield collective(30, range(size))


def late_in_a_faster_replica(rank, size, cured):
    for _ in range(5):
        yield from ensemble(rank, 30, rank == 5 and not cured, 20 if rank < 4 else 0.05)
        yield collective(30, range(size))


def late_in_a_short_pipeline(rank, size, cured):
    for _ in range(12):
        yield from [receive(10, rank - 1)] * (rank > 0)
        yield compute(sweep=100, radiation=60 * (rank == 1 and not cured))
        yield from [send(11, rank + 1)] * (rank < size - 1)
    yield collective(30, range(size))


def late_beside_early_ranks(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step, 20 if rank > 1 else 10), radiation=6 * (rank == 5 and not cured))
        yield collective(20, range(size))


def late_in_the_slowest_member(rank, size, cured):
    yield from ensemble(rank, 200, rank == 1 and not cured, 6 if rank // 4 == 1 else 0.05)


def late_in_every_member(rank, size, cured):
    yield from ensemble(rank, 200 - rank // 4 * 5, rank % 4 == 1 and not cured)
    yield collective(30, range(size))


def late_before_a_serial_output(rank, size, cured):
    for step in STEPS:
        yield compute(dynamics=work(rank, step), radiation=10 * (rank == 2 and not cured))
        yield exchange(10, neighbours(rank, size))
    yield from [write_file(15, 10 * (not cured))] * 100 * (rank == 0)
    yield collective(30, range(size))


@pytest.mark.parametrize("program, size, ranks, function", [
    (turns_beside_an_idle_rank, 9, None, "radiation"),
    (turns_on_a_grid_with_boundaries, 16, None, "radiation"),
    (nodes_in_turn, 8, None, "radiation"),
    (slow_boundary_rank, 8, [0], "radiation"),
    (slow_rank_of_a_second_code, 8, [7], "radiation"),
    (serial_root, 8, [0], "radiation"),
    (wavefront, 8, [4], "radiation"),
    (root_writes_through_mpi, 8, [0], "solve"),
    (two_causes_at_once, 8, [2], "radiation"),
    (late_in_different_halves_of_a_step, 8, [2], "radiation"),
    (all_but_one_are_late, 4, [0, 2, 3], "radiation"),
    (most_are_late_for_their_neighbours, 8, [2, 3, 4, 5, 6, 7], "radiation"),
    (output_in_rank_order, 8, list(range(8)), "output"),
    (late_in_the_slowest_member, 12, [1], "radiation"),
    (late_in_every_member, 12, [1, 5, 9], "radiation"),
    (late_before_a_serial_output, 4, [2], "radiation"),
    (late_in_a_short_pipeline, 8, [1], "radiation"),
    (late_beside_early_ranks, 8, [5], "radiation"),
    (late_in_a_faster_member, 12, None, None),
    (late_in_a_faster_replica, 8, None, None),
    (one_of_many_is_early, 32, None, None),
    (master_that_only_waits, 4, None, None),
    (small_excess_in_much_jitter, 64, None, None),
    (writer_that_nobody_waits_for, 9, None, None),
], ids=lambda value: getattr(value, "__name__", ""))
def test_the_causes_cost_what_their_cure_saves(job, program, size, ranks, function):
    run = Simulation(program, size)
    forge_mpi_job(job.dir, run.calls, lambda rank: {"host": f"n{rank // 4}"} | run.partners(rank))
    report = job.report()
    assert sum(cause["caused_ns"] for cause in report["causes"]) / MS == pytest.approx(
        run.run_ms - Simulation(program, size, cured=True).run_ms, abs=0.05 * run.run_ms)
    assert report.finding_ids() == ["straggler"] * bool(function)
    if function:
        assert report["causes"][0]["function"] == function
        assert not ranks or sorted(report["causes"][0]["ranks"]) == ranks
    saving = run.run_ms - Simulation(program, size, perfect_network=True).run_ms
    assert report["efficiency"]["network_min_ns"] / MS - 2 <= saving <= report["efficiency"]["network_max_ns"] / MS + 2


def test_jitter_is_not_taken_for_work_in_turn(job):
    def program(rank, size, cured):
        for step in STEPS:
            yield compute(dynamics=work(rank, step, jitter=5))
            yield from (send(10, 0), receive(11, 0)) if rank else (receive(12, 1), send(13, 1))

    forge_mpi_job(job.dir, Simulation(program, 2).calls)
    assert "one after another" not in str(job.report()["findings"])
