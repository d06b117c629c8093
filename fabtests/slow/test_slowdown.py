# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The finding slowdown, on records that are generated from each step's times."""

import collections
import itertools
import random
import re
import struct

import pytest
from diagnose import mpi_blocks
from diagnose.forge import MS, START
from diagnose.mpi_blocks import FIRST_MARKS_KEPT, MARKS_PER_LEVEL, NONE
from sampling.mpi_records import Call, forge_mpi_job

# A step has each rank's milliseconds outside MPI, and ends in one call. The call lasts until the last
# rank has come, and then for the network's time. blocked and starved are parts of the time outside.
Step = collections.namedtuple("Step", "outside network site size blocked starved peers code",
                              defaults=[0.1, 0, 8, {}, {}, {}, {}])


def marks_of(rank, steps):
    """Keeps the marks that prov/mpi/marks.c would, but for taking a site's least time from single calls."""
    totals, mix, period, levels = collections.Counter(), [0] * 4, 0, collections.defaultdict(list)
    weights = {site: random.Random(site).choices(range(-128, 128), k=4) for site in {step.site for step in steps}}
    least = {}
    for step in steps:
        ns = round((max(step.outside) + step.network) * MS)
        blocked, starved = (round(part.get(rank, 0) * MS) for part in (step.blocked, step.starved))
        least[step.site] = min(ns, least.get(step.site, ns))
        totals.update(nominal_ns=least[step.site], time=ns, calls=1, bytes=step.size, inside_ns=ns - round(step.outside[rank] * MS),
                      cpu_span_ns=ns, cpu_ns=ns - blocked - starved, cpu_wait_ns=starved)
        mix = [term + weight for term, weight in zip(mix, weights[step.site])]
        if (now := totals["time"] // (100 * MS)) != period:
            levels[(now ^ period).bit_length() - 1].append(
                mpi_blocks.MARK(**{**totals, "time": START + totals["time"]}, site_mix=struct.pack("4q", *mix)))
            period = now
    return [mpi_blocks.MARKS(thread=1, level=level, marks=b"".join(
        marks[:FIRST_MARKS_KEPT] + marks[FIRST_MARKS_KEPT:][FIRST_MARKS_KEPT - MARKS_PER_LEVEL:]))
        for level, marks in levels.items()]


def calls_of(rank, steps):
    return [Call(step.outside[rank], max(step.outside) + step.network - step.outside[rank],
                 "MPI_Recv" if rank in step.peers else "MPI_Allreduce",
                 f"app::step:{step.site + 100 * (rank in step.peers) + 1} app::main:5", step.peers.get(rank, NONE),
                 code=step.code)
            for step in steps]


def slowdowns(job, steps, is_running=False):
    """A long job's series would be thinned, so it gets only its latest calls."""
    size, lengths = len(steps[0].outside), [max(step.outside) + step.network for step in steps]
    first = sum(left > 20000 for left in itertools.accumulate(reversed(lengths)))
    ranks = [calls_of(rank, steps[first:]) for rank in range(size)]
    for calls in ranks:
        calls[-1] = calls[-1]._replace(ends=not is_running)
    forge_mpi_job(job.dir, ranks, lambda rank: {"host": f"n{rank // 2}", "more_blocks": marks_of(rank, steps),
                                                "lasts_longer": round(sum(lengths[:first]) * MS)})
    return job.report().slowdowns


def figures(finding):
    """Returns the time of the drop, its factor, and the seconds that it cost."""
    found = re.match(r"A slowdown began ([\d.]+) s after MPI_Init: the same work takes ([\d.]+) times as long as "
                     r"before, which has cost ([\d.]+) s", finding["text"])
    return tuple(map(float, found.groups()))


def noisy(steps, seed, spread=0.2):
    rng = random.Random(seed)
    return [step._replace(outside=[ms * rng.uniform(1 - spread, 1 + spread) for ms in step.outside]) for step in steps]


EVEN = Step([10] * 4)


@pytest.mark.parametrize("after, ranks, words", [
    (Step([10, 15, 10, 10]), [1], "rank 1 on n0 computes 1.50 times as long"),
    (Step([10, 10, 15, 15]), [2, 3], "ranks 2-3 on n1 compute 1.50 times as long"),
    (Step([15] * 4), [0, 1, 2, 3], "all 4 ranks compute 1.50 times as long"),
    (Step([10, 10, 10, 15], blocked={3: 5}), [3], "rank 3 on n1 is blocked for 33% of the time, against 0% before"),
    (Step([15, 10, 10, 10], starved={0: 5}), [0], "rank 0 on n0 is kept from a CPU for 33% of the time"),
    (Step([10] * 4, network=5.1), [], "The cause is a link"),
], ids=["computes", "node", "all", "blocked", "no-cpu", "network"])
def test_the_time_the_cost_and_the_cause(job, after, ranks, words):
    (finding,) = slowdowns(job, [EVEN] * 300 + [after] * 300)
    assert finding["ranks"] == ranks and words in finding["text"]
    assert figures(finding) == pytest.approx((3.03, 1.495, 1.5), abs=0.03)


def test_the_function_that_takes_longer_is_named(job):
    steps = [Step([10 + ms] * 2, code={"app::dynamics:7": 10, "app::radiation:8": ms}) for ms in (2, 8) for _ in range(300)]
    (finding,) = slowdowns(job, steps)
    assert "Most of the extra time is in radiation() at radiation.c:8." in finding["text"]


def test_it_comes_before_the_straggler_that_it_explains(job):
    slowdowns(job, [EVEN] * 300 + [Step([10, 20, 10, 10])] * 300)
    assert "(slowdown): look at rank 1." in job.fiscope("report", job.dir).stdout


def test_a_link_is_named_and_not_those_that_pass_its_delay_on(job):
    before = EVEN._replace(peers={2: 1, 3: 2})
    (finding,) = slowdowns(job, [before] * 300 + [before._replace(network=10)] * 300)
    assert finding["ranks"] == [1, 2] and "between rank 1 on n0 and rank 2 on n1." in finding["text"]


def test_ranks_that_take_turns_are_no_link(job):
    turns = [Step([18 if rank == step % 4 else 10 for rank in range(4)]) for step in range(300)]
    (finding,) = slowdowns(job, [EVEN] * 300 + turns)
    assert "the late rank keeps changing" in finding["text"]


@pytest.mark.parametrize("fast, slow", [(300, 10000), (10000, 2000)], ids=["early", "late"])
def test_either_end_of_a_long_run_keeps_its_detail(job, fast, slow):
    (finding,) = slowdowns(job, noisy([Step([10, 10])] * fast + [Step([10, 20])] * slow, 1, 0.05))
    assert figures(finding)[0] == pytest.approx(fast * 0.01027, rel=0.03)


def test_a_job_that_has_run_for_hours_shows_it_within_20_seconds(job):
    (finding,) = slowdowns(job, [Step([200, 200])] * 36000 + [Step([200, 300])] * 50, is_running=True)
    assert finding["ranks"] == [1]


def test_checkpoints_and_other_phases_do_not_hide_it(job):
    checkpoint = [Step([700, 0, 0, 0], site=1)]
    steps = ([Step([1] * 4, site=2)] * 500 + ([EVEN] * 150 + checkpoint) * 2 +
             ([Step([10, 10, 15, 10])] * 150 + checkpoint) * 2 + [Step([30] * 4, site=3)] * 20)
    (finding,) = slowdowns(job, steps)
    assert finding["ranks"] == [2] and figures(finding)[1] == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("steps", [
    [EVEN] * 600,
    [EVEN] * 300 + [Step([3000, 0, 0, 0])] + [EVEN] * 300,
    [EVEN] * 300 + [Step([3000, 0, 0, 0])],
    [EVEN] * 300 + [Step([30] * 4, site=1)] * 150,
    [EVEN] * 300 + [Step([30] * 4, size=64)] * 150,
    [EVEN] * 300 + [Step([20] * 4)] * 100 + [EVEN] * 300,
    ([EVEN] * 200 + [Step([20] * 4)] * 100) * 3,
    [Step([20] * 4)] * 200 + [EVEN] * 300,
    [Step([2] * 4)] * 100 + [EVEN] * 500,
    ([EVEN] + [Step([0.1] * 4, 0, site=1)] * 40) * 120 + ([EVEN] + [Step([0.1] * 4, 0, site=1)] * 25) * 140,
    [EVEN] * 300 + ([EVEN] * 20 + [Step([200, 0, 0, 0], site=1)]) * 10,
], ids=["even", "checkpoint", "final-output", "other-sites", "other-sizes", "recovers", "alternates", "speeds-up",
        "short-start", "fewer-iterations", "checkpoints-begin"])
def test_these_are_no_slowdown(job, steps):
    assert not slowdowns(job, noisy(steps, 1))


@pytest.mark.parametrize("step_ms", [10, 100, 400])
def test_noise_is_no_slowdown(job, step_ms):
    for seed in range(6):
        assert not slowdowns(job, noisy([Step([step_ms] * 2)] * (8000 // step_ms), seed))
