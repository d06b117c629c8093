# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""An MPI job that nobody prepared for libfabric, under each MPI."""

import json
from collections import Counter

import pytest
from harness import HOOK_DIR, MPIS, Mpi, conda, wait_until

KINDS = "fabtests/cluster/kinds.c"
ROUNDS = 10
MESSAGE, COLLECTIVE, WINDOW = 1024, 2048, 4096  # size classes


def sent_by_size(report):
    counts = Counter()
    for name, op in report.transfers().items():
        counts.update({size["max_len"]: size["count"] for size in op["sizes"] if "recv" not in name})
    return counts


def sending_pairs(report):
    return {(link["from"], link["to"]) for link in report["peers"] if link["count"]}


@pytest.mark.parametrize("name", [*MPIS, "impi"])
def test_one_option_records_messages_collectives_and_windows(job, name):
    mpi = Mpi(name)
    result = job.fiscope("run", "--via-libfabric", "-o", job.dir, "--", *mpi.plain_launcher(2),
                         mpi.compile(KINDS), "window")
    assert "rerouted by --via-libfabric" in result.stderr
    report = job.report()
    sent = sent_by_size(report)
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1]
    assert sending_pairs(report) >= {(0, 1), (1, 0)} and "mixed-jobs" not in report.finding_ids()
    assert sent[MESSAGE] >= 2 * ROUNDS and sent[COLLECTIVE] >= ROUNDS
    windows_bypass = name == "openmpi-5"
    assert (sent[WINDOW] < 2 * ROUNDS) == windows_bypass
    assert sum(pair["count"] for pair in report["mpi_peers"]) >= 4 * ROUNDS


@pytest.mark.parametrize("name", ["openmpi", "impi"])
def test_an_empty_result_ends_in_a_line_that_works(job, name):
    mpi = Mpi(name)
    result = job.fiscope("run", "--hooks", "sniff", "-o", "it's here", "--", *mpi.plain_launcher(2),
                         mpi.compile(KINDS), "a $word")
    line = result.stderr.splitlines()[-1]
    assert "--via-libfabric" in line and "'a $word'" in line
    directory = job.run("sh", "-c", line, hook=None).stderr.split("The records are in ")[1].strip()
    assert sent_by_size(job.report(directory=directory))[MESSAGE] >= 2 * ROUNDS


@pytest.mark.parametrize("window_fails", [True, False])
def test_the_advice_on_windows_follows_only_a_window_that_failed(job, window_fails):
    mpi = Mpi("openmpi")
    command = [mpi.compile(KINDS), "window"] if window_fails else ["false"]
    result = job.fiscope("run", "--via-libfabric", "--no-report", "--", *mpi.plain_launcher(2), *command,
                         status=None, OMPI_MPI_THREAD_LEVEL="3")
    assert result.returncode != 0
    assert ("OMPI_MCA_osc=sm,rdma" in result.stderr) == window_fails


def test_without_the_option_mpi_is_left_alone(job):
    names = [line.split("=")[0] for line in job.fiscope("run", "--no-report", "env").stdout.splitlines()]
    assert not {"OMPI_MCA_pml", "MPIR_CVAR_NOLOCAL", "I_MPI_FABRICS", "FI_PROVIDER"} & set(names)


def test_an_intel_mpi_that_takes_no_single_libraries(job):
    root = conda("impi-2021.13")
    job.fiscope("run", "--via-libfabric", "-o", job.dir, root / "bin/mpiexec", "-iface", "lo", "-n", 2,
                root / "bin/IMB-MPI1", "PingPong", "-msglog", "1:1", "-iter", 5,
                LD_LIBRARY_PATH=f"{root}/lib:{root}/lib/libfabric")
    assert sending_pairs(job.report()) >= {(0, 1), (1, 0)}
    assert not (job.dir / "providers").exists()


def test_intel_mpi_by_the_documented_variables_has_its_tags_decoded(job):
    mpi = Mpi("impi")
    process = job.start(*mpi.plain_launcher(2), mpi.compile(KINDS), "hang", I_MPI_FABRICS="ofi",
                        FI_PROVIDER_PATH=f"{mpi.bin.parent}/lib:+{HOOK_DIR}/libperf-fi.so")
    assert [process.stdout.readline() for _ in range(2)] == ["hanging\n"] * 2

    def envelopes():
        pending = json.loads(job.fiscope("pending", "--json", job.dir).stdout)["pending"]
        found = {entry["peer"]: entry["mpi"] for entry in pending if entry["rank"] == 0 and entry["mpi"]}
        return found if len(found) == 2 else None

    found = wait_until(envelopes)
    assert (found[1]["tag"], found[1]["communicator"], found[1]["source"]) == (42, 0, 1)
    assert found[None]["communicator"] > 0
    assert "partial-bypass" not in job.report().finding_ids()
