# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Ranks and job ids: the real torchrun, and other launchers by their documented variables."""

import importlib.util
import sys

import pytest
from harness import FISCOPE, in_own_network, missing, program

TRAFFIC = [program("common/traffic"), "shm", 5, 64, "tsend"]
SRUN = {"SLURM_JOB_ID": 9, "SLURM_STEP_ID": 2, "SLURM_PROCID": 1, "SLURM_LOCALID": 1,
        "SLURM_STEP_NUM_TASKS": 2}
TORCH = {"RANK": 5, "WORLD_SIZE": 8, "LOCAL_RANK": 1, "MASTER_ADDR": "head", "MASTER_PORT": 29500}


@pytest.mark.parametrize("variables, rank, name", [
    (SRUN | TORCH | {"TORCHELASTIC_RUN_ID": "none"}, 5, "slurm-9.2"),
    (SRUN | TORCH | {"TORCHELASTIC_RUN_ID": "mine"}, 5, "torchrun-mine"),
    (TORCH, 5, "torch-head-29500"),
    (SRUN | {"RANK": 7}, 1, "slurm-9.2"),
    (SRUN | {"PMIX_RANK": 1, "PMI_RANK": 3, "I_MPI_HYDRA_UUID": "ab-cd"}, 3, "impi-ab-cd"),
    (SRUN | {"PMI_RANK": 1, "PMI_JOBID": 9}, 1, "slurm-9.2"),
    (SRUN | {"FLUX_TASK_RANK": 6, "FLUX_JOB_SIZE": 8, "FLUX_JOB_ID": "ƒ2x"}, 6, "flux-ƒ2x"),
    ({"PALS_RANKID": 4, "PALS_APID": "e1", "PBS_JOBID": "7.head"}, 4, "pals-e1"),
    ({"PMI_RANK": 4, "PBS_JOBID": "7.head"}, 4, "pbs-7.head"),
    ({"JSM_NAMESPACE_RANK": 2, "LSB_JOBID": 88}, 2, "lsf-88"),
])
def test_the_innermost_launcher_wins(job, variables, rank, name):
    job.run(*TRAFFIC, **variables)
    (entry,) = job.report()["ranks"]
    assert (entry["rank"], entry["job"]) == (rank, name)


def test_programs_that_a_batch_script_starts_itself_stay_apart(job):
    for _ in range(2):
        job.run(*TRAFFIC, SLURM_JOB_ID=9, SLURM_JOB_NODELIST="n1", SLURM_PROCID=0)
    assert [(rank["rank"], rank["job"]) for rank in job.report()["ranks"]] == [(0, "slurm-9"), (1, "slurm-9")]


def test_programs_that_open_mpi_starts_as_singletons_stay_apart(job):
    for name in (1, 2):
        job.run(*TRAFFIC, OMPI_MCA_ess="singleton", PMIX_RANK=0, PMIX_NAMESPACE=name)
    report = job.report()
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1] and "mixed-jobs" not in report.finding_ids()


@pytest.mark.parametrize("rank_variable, others", [
    ("PMI_RANK", {"PMI_SIZE": 2}), ("PALS_RANKID", {"PALS_APID": "e1"})])
def test_a_rank_that_starts_late_still_runs(job, rank_variable, others):
    for rank in (1, 0):
        result = job.fiscope("run", "-o", job.dir, *TRAFFIC, **{rank_variable: rank}, **others)
    assert "2 processes" in result.stderr and "mixed-jobs" not in job.report().finding_ids()


def test_real_torchrun_twice_under_one_srun_rank(job):
    """Two agents stand for two nodes. Each leaves its workers srun's rank, and names no job."""
    if not importlib.util.find_spec("torch"):
        missing("python3-torch")
    agent = f"""{sys.executable} -m torch.distributed.run --nnodes 2 --nproc_per_node 2 --no_python \
        --master_addr 127.0.0.1 --monitor_interval 1 --redirects 1 --tee 1 --log_dir logs --node_rank"""
    job.run(*in_own_network(), FISCOPE, "run", "-o", job.dir, "sh", "-ec",
            f'export SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_PROCID=0; {agent} 1 "$@" & {agent} 0 "$@"; wait $!',
            "sh", *TRAFFIC, hook=None, timeout=300)
    report = job.report()
    assert [(rank["rank"], rank["job"]) for rank in report["ranks"]] == [(n, "slurm-9.0") for n in range(4)]
    assert report.op("fi_tsend")["count"] == 20
    assert not {"mixed-jobs", "missing-ranks"} & set(report.finding_ids())


def test_the_heading_tells_a_client_from_a_server(job):
    job.run(program("cluster/steady"))
    job.run(*TRAFFIC)
    assert job.fiscope("report", job.dir).stdout.splitlines()[:2] == [
        f"rank 0: {program('cluster/steady')}", f"rank 1: {' '.join(map(str, TRAFFIC))}"]
