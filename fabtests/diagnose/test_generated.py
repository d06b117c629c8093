# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Seeded faulty MPI programs. FISCOPE_SEEDS=0-199 runs those seeds in place of the usual few."""

import os

import harness
import pytest
from diagnose import generator
from diagnose.diagnosis import await_verdict, causes, kill_ranks, pending

FIRST, LAST = map(int, os.environ.get("FISCOPE_SEEDS", "0-5").split("-"))
SEEDS = list(range(FIRST, LAST + 1))


def each_of(seeds):
    return pytest.mark.parametrize(
        "seed, placed", [(seed, harness.SHAPES[seed % len(harness.SHAPES)]) for seed in seeds],
        indirect=["placed"])


def start(job, placed, program):
    mpi, shape = placed
    return job.start(harness.FISCOPE, "run", "--no-report", "-o", job.dir, "--",
                     *mpi.launcher(program.ranks, shape), mpi.compile(generator.SOURCE),
                     *program.arguments(), hook=None)


@each_of(SEEDS)
def test_the_culprit_is_named_and_no_other_rank_is_called_certain(job, seed, placed):
    program = generator.draw(seed)
    live = await_verdict(job, start(job, placed, program), program.ranks), pending(job)
    kill_ranks(job)
    for report, state in (live, (job.report(), pending(job))):
        assert program.culprit in causes(report)[0]["ranks"], (program, report["findings"])
        assert all(wait["ranks"][0] == program.culprit for wait in state["waits"] if wait["certain"])


@each_of(SEEDS)
def test_the_same_program_without_its_fault_has_no_finding(job, seed, placed):
    program = generator.draw(seed).mended()
    job.finish(start(job, placed, program))
    report = job.report()
    assert (causes(report), report["mpi_unreceived"]) == ([], []), program
