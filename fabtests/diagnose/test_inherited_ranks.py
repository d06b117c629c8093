# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A process that a rank starts has the launcher's variables, and is no rank for all that."""

import shlex

import pytest
from harness import FISCOPE, Mpi, program

ALARMS = {"mixed-jobs", "died-first", "waited-on", "missing-ranks", "stuck-transfer", "all-waiting"}


def ranks(report):
    return [(rank["rank"], rank["rank_assigned"], rank["command"].split()[0].split("/")[-1])
            for rank in report["ranks"]]


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_a_helper_of_an_mpi_rank(job, ending):
    mpi = Mpi("mpich")
    helper = f"(sleep 0.1; {program('common/traffic')} 'tcp;ofi_rxm' 5 64 send {ending}; sleep 0.5; touch stop) &"
    job.run(FISCOPE, "run", "--no-report", "-o", job.dir, *mpi.launcher(2),
            mpi.compile("fabtests/diagnose/with_helper.c"), helper, hook=None)
    report = job.report()
    assert ranks(report) == [(0, False, "with_helper"), (1, False, "with_helper"), (2, True, "traffic")]
    assert not ALARMS & set(report.finding_ids())
    assert "different jobs" not in job.fiscope("report", job.dir).stderr


def test_a_helper_of_a_rank_without_mpi_and_a_later_run(job):
    steady, traffic = (shlex.quote(str(program(name))) for name in ("cluster/steady", "common/traffic"))
    job.run("sh", "-c", f"mkfifo in; {steady} <in | (exec 3>in; read line; {traffic} shm 1 8 send); {traffic} shm 1 8 send",
            PMI_RANK=0, PMI_SIZE=1, PMI_JOBID="job")
    assert ranks(job.report()) == [(0, False, "steady"), (0, False, "traffic"), (1, True, "traffic")]
