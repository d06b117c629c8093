# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Unmodified MPI programs under the hook."""

import os

import pytest
from harness import FISCOPE, PREFIX, Mpi, need_program

HALO = "examples/halo.c"
STEPS, SIZES = 1000, (64, 4096, 256 * 1024)

# Stands in for ssh: the "remote" daemon runs here, but with none of our environment.
AGENT = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
exec env -i PATH=/usr/bin:/bin HOME="$PWD" REMOTE=yes sh -c "$*"
"""
OWN_NETWORK = """ip link set lo up && ip link add v0 type veth peer name v1 &&
ip addr add 10.9.9.1/24 dev v0 && ip link set v0 up && ip link set v1 up && exec "$@" """


def sends_by_size(report):
    counts = {}
    for name, op in report.transfers().items():
        for entry in op["sizes"] if "recv" not in name else []:
            counts[entry["max_len"]] = counts.get(entry["max_len"], 0) + entry["count"]
    return counts


def test_a_plain_hooked_job_is_counted_exactly(job, mpi):
    result = job.run(*mpi.launcher(2, "rerouted"), mpi.compile(HALO), FI_SCOPE_DIR=None)
    (directory,) = job.cwd.glob("fiscope-*")
    (summary,) = [line for line in result.stderr.splitlines() if "fiscope" in line]
    assert "rank 0" in summary and str(directory) in summary
    report = job.report(directory=directory)
    assert [(rank["rank"], rank["state"]) for rank in report["ranks"]] == [(0, "exited"), (1, "exited")]
    counts = sends_by_size(report)
    assert [counts[size] for size in SIZES] == [2 * STEPS] * len(SIZES)
    assert report["unmatched_completions"] == 0 and "mixed-jobs" not in report.finding_ids()


def test_run_may_wrap_each_rank(job, mpi):
    result = job.run(*mpi.launcher(2, "rerouted"), FISCOPE, "run", "-o", job.dir, mpi.compile(HALO), hook=None)
    assert result.stderr.count("Transfers") == 1 and "2 processes" in result.stderr
    assert sends_by_size(job.report())[4096] == 2 * STEPS


def test_a_job_that_opens_no_fabric_has_its_profile(job):
    mpi = Mpi("openmpi")
    result = job.fiscope("run", "-o", job.dir, *mpi.launcher(2), mpi.compile(HALO))
    assert "halo.c" in result.stderr and "--via-libfabric" not in result.stderr
    assert [peer["bytes"] for peer in job.report()["mpi_peers"]] == [STEPS * sum(SIZES)] * 2


def test_a_hook_that_saw_none_of_the_traffic_is_told_what_to_type(job):
    mpi = Mpi("openmpi")
    result = job.fiscope("run", "--hooks", "sniff", *mpi.launcher(2), mpi.compile(HALO))
    assert "run --via-libfabric --hooks sniff -- " in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a network namespace")
@pytest.mark.parametrize("name, options", [
    ("openmpi", ["--mca", "plm_rsh_agent", "./agent", "-x", "THEIRS"]),
    ("openmpi", ["--mca", "plm_rsh_agent", "./agent", "--mca", "mca_base_env_list", "THEIRS"]),
    ("openmpi-5", ["--prtemca", "plm_ssh_agent", "./agent", "-x", "THEIRS"]),
    ("mpich", ["-launcher", "ssh", "-launcher-exec", "./agent", "-iface", "v0"])])
def test_variables_reach_a_remote_rank(job, name, options):
    agent = job.cwd / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    options = [str(agent) if word == "./agent" else word for word in options]
    need_program("ip")
    result = job.run("unshare", "-n", "sh", "-c", OWN_NETWORK, "sh", FISCOPE, "run", "--no-report",
                     "-o", job.dir, Mpi(name).bin / "mpiexec", *options, "-host", "10.9.9.2", "-n", 1,
                     "sh", "-c", "echo $REMOTE $THEIRS $FI_HOOK $FI_PERF_SAMPLE $FI_SCOPE_DIR $LD_PRELOAD",
                     hook=None, THEIRS="theirs", FI_PERF_SAMPLE=8)
    assert result.stdout == f"yes theirs perf 8 {job.dir} {PREFIX}/lib/fiscope/preload.so\n"
