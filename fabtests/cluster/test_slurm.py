# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real Slurm, with three nodes in namespaces and our script as its task prolog and epilog."""

import os
import subprocess
import time

import pytest
from harness import FISCOPE, PREFIX, TOP, Job, Mpi, need_program, unpacked, wait_until

pytestmark = [pytest.mark.skipif(os.geteuid() != 0, reason="slurmd needs root"),
              pytest.mark.xdist_group("slurm")]

KINDS = "fabtests/cluster/kinds.c"
# The nodes' shared directory is really a local one, so publishing has to be asked for.
ENVIRONMENT = {"FI_TCP_IFACE": "eth0", "FI_PROVIDER": "tcp", "MPIR_CVAR_CH4_NETMOD": "ofi",
               "FI_PERF_PUBLISH": "always"}
HOSTS = ["n1", "n1", "n2", "n2", "n3", "n3"]


class Cluster:
    def __init__(self, directory):
        need_program("ip")
        self.path = f"{unpacked('slurm')}/usr/bin:{unpacked('slurm')}/usr/sbin:/usr/bin:/bin"
        self.job = Job(directory)
        self.records = directory / "always/0"
        self.records.parent.mkdir()
        (directory / "fiscope.conf").write_text(f"RECORDS={self.records.parent}\n")
        self.process = self.job.start(
            "unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child",
            TOP / "fabtests/cluster/slurm-cluster", directory, 3,
            PREFIX / "libexec/fiscope/slurm-script", hook=None, stdin=subprocess.PIPE, PATH=self.path)
        assert self.process.stdout.readline() == "ready\n", self.process.stderr.read()

    def run(self, *command, **options):
        spaces = f"/proc/{self.process.pid}/ns"
        return self.job.run(
            "nsenter", f"--net={spaces}/net", f"--uts={spaces}/uts", f"--mount={spaces}/mnt",
            f"--pid={spaces}/pid_for_children", "env", "-C", self.job.cwd, *command, hook=None,
            PATH=self.path, SLURM_CONF=self.job.cwd / "slurm.conf", **ENVIRONMENT | options)

    def submit(self, script, *options, **variables):
        return self.run("sbatch", "--parsable", *options, "--wrap", script, **variables).stdout.strip()

    def summary(self, number):
        path = self.records / f"{number}.txt"
        wait_until(path.exists, 180)
        return path.read_text()

    def report(self, number, step):
        return self.job.report(directory=self.records / number / f"fiscope-{number}.{step}")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("slurm"))
    yield cluster
    cluster.job.finish(cluster.process)


@pytest.fixture(scope="module")
def app():
    return Mpi("mpich").compile(KINDS)


def links(report):
    return {(link["from"], link["to"]) for link in report["peers"] if link["count"]}


@pytest.mark.parametrize("wraps_each_rank", [False, True])
def test_srun_gives_ranks_hosts_and_the_matrix(cluster, job, app, wraps_each_rank):
    run, srun = [FISCOPE, "run", "--via-libfabric", "-o", job.dir], ["srun", "-N3", "--ntasks-per-node=2"]
    result = cluster.run(*(srun + run if wraps_each_rank else run + srun), app)
    assert result.stderr.count("The records are in") == 1
    report = job.report()
    assert [(rank["rank"], rank["host"], rank["state"]) for rank in report["ranks"]] == [
        (rank, host, "exited") for rank, host in enumerate(HOSTS)]
    assert links(report) >= {(rank, (rank + 1) % 6) for rank in range(6)}
    assert [path.suffix for path in job.dir.glob("*.fs*")] == [".fsn"] * 3
    assert not {"mixed-jobs", "missing-ranks", "partial-bypass"} & set(report.finding_ids())


def test_an_unprepared_batch_job_gets_one_summary_of_its_steps(cluster, app):
    old = cluster.records / "999"
    old.mkdir(parents=True)
    old.with_suffix(".txt").touch()
    os.utime(old.with_suffix(".txt"), (0, time.time() - 8 * 86400))
    # srun can return before Slurm frees its step's CPUs, and the next would then print that it waits.
    srun = "srun --overlap"
    number = cluster.submit(f"{srun} -N2 -n4 {app} && {srun} -N3 -n3 {app} && {srun} -N1 -n1 true",
                            "-N3", "-n6")
    summary = cluster.summary(number)
    assert [line for line in summary.splitlines() if line.startswith("==")] == [
        f"== {number}.0", f"== {number}.1"]
    assert "4 processes" in summary and "3 processes" in summary
    assert any(pair["same_node"] for pair in cluster.report(number, 0)["mpi_peers"])
    assert [rank["host"] for rank in cluster.report(number, 1)["ranks"]] == ["n1", "n2", "n3"]
    assert (cluster.job.cwd / f"slurm-{number}.out").read_text() == ""
    wait_until(lambda: not old.exists())
    assert old.with_suffix(".txt").exists()


def test_a_user_can_opt_out(cluster):
    assert cluster.run("srun", "-n1", "printenv", "FI_HOOK").stdout == "perf\n"
    assert cluster.run("srun", "-n1", "printenv", "FI_HOOK", FI_HOOK="").stdout == "\n"


def test_a_hung_job_is_diagnosed_after_its_time_limit(cluster, app):
    number = cluster.submit(f"srun {app} hang", "-N3", "-n3", "--time", "10", FI_PERF_INTERVAL=3600)
    output = cluster.job.cwd / f"slurm-{number}.out"
    wait_until(lambda: output.exists() and output.read_text().count("hanging") == 3, 120)
    cluster.run("scontrol", "update", f"JobId={number}", "EndTime=now+5")
    summary = cluster.summary(number)
    assert "DUE TO TIME LIMIT" in output.read_text()
    report = cluster.report(number, 0)
    assert {rank["state"] for rank in report["ranks"]} == {"killed"}
    first = report["findings"][0]
    assert (first["id"], sorted(first["ranks"])) == ("wait-cycle", [0, 1, 2])
    assert "tag 42" in " ".join(summary.split())
    assert not cluster.run("srun", "-N3", "find", "/dev/shm", "-name", "*.spool").stdout
