# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Seeded faulty MPI programs. FISCOPE_SEEDS=0-199 runs those seeds in place of the usual few."""

import os

import pytest
from diagnose import generator
from diagnose.diagnosis import await_verdict, causes, kill_ranks

FIRST, LAST = map(int, os.environ.get("FISCOPE_SEEDS", "0-5").split("-"))
SEEDS = list(range(FIRST, LAST + 1))
# MPICH's own collectives look like earlier rounds in 29 and 153; 113 drops a token in its first;
# receives from any source hide who sent what is left over in 214 and 297.
HARD_SEEDS = [] if "FISCOPE_SEEDS" in os.environ else [29, 113, 153, 214, 297]


def each_of(seeds):
    return pytest.mark.parametrize(
        "seed, mpi", [(seed, ["openmpi", "mpich"][seed % 2]) for seed in seeds], indirect=["mpi"])


def start(job, mpi, program):
    return job.start(*mpi.launcher(program.ranks, "rerouted"), mpi.compile(generator.SOURCE),
                     *program.arguments())


@each_of(SEEDS + HARD_SEEDS)
def test_the_culprit_is_named_first(job, seed, mpi):
    program = generator.draw(seed)
    live = await_verdict(job, start(job, mpi, program), program.ranks)
    kill_ranks(job)
    for report in (live, job.report()):
        assert report["findings"][0]["ranks"][:1] == [program.culprit], (program, report["findings"])


@each_of(SEEDS)
def test_the_same_program_without_its_fault_has_no_finding(job, seed, mpi):
    program = generator.draw(seed).mended()
    job.finish(start(job, mpi, program))
    report = job.report()
    assert (causes(report), report["unreceived"]) == ([], []), program
