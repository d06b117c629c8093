# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope doctor, on this machine and on ones that are broken on purpose."""

import re
import shutil
from pathlib import Path

import harness
import pytest
from nic.machine import Machine


def examine(job, *wrapper, fiscope=harness.FISCOPE, path="/nowhere", status=0, **options):
    """Returns {topic: [line and its fix]}. With no MPI on the path, it is quick."""
    env = harness.need_program("env")
    text = job.run(*wrapper, env, f"PATH={path}", fiscope, "doctor", hook=None, status=status,
                   **{"FI_PROVIDER": "tcp"} | options).stdout
    lines, topics = text.splitlines(), {}
    assert len(lines) <= 27
    for line, following in zip(lines, [*lines[1:], ""]):
        if not line.startswith(" "):
            assert line.startswith("ok") != ("fix:" in following), line
            topic = line[6:21].strip()
            topics[topic] = topics.get(topic, "") + line + ("" if line[:2] == "ok" else following)
    return topics


@pytest.mark.parametrize("version", harness.LIBFABRICS)
def test_libfabric_and_hooks(job, version):
    found = examine(job, libfabric=version)
    assert list(found)[:5] == ["libfabric", "providers", "hooks", "fiscope run", "FI_HOOK=perf"]
    assert {"RDMA ports", "locked memory", "clock", "PMU", "LTTng", "source lines", "MPI"} <= set(found)
    assert f"{version}, from" in found["libfabric"] and " tcp" in found["providers"]
    assert found["fiscope run"].startswith("ok") and "sniff, in" in found["hooks"]
    assert "own perf would answer" in found["FI_HOOK=perf"]
    assert f"FI_PROVIDER_PATH={harness.HOOK_DIR}" in found["FI_HOOK=perf"]
    assert not list(job.cwd.iterdir())


def test_following_the_fix_works(job):
    assert examine(job, FI_PROVIDER_PATH=harness.HOOK_DIR)["FI_HOOK=perf"].startswith("ok")


def test_broken_install(job):
    copy = shutil.copytree(harness.PREFIX, job.cwd / "prefix", symlinks=True)
    found = examine(job, fiscope=copy / "bin/fiscope", FI_PROVIDER_PATH=harness.HOOK_DIR)
    assert "another copy" in found["FI_HOOK=perf"]
    (copy / "lib/libfabric/libperf-fi.so").write_text("damaged")
    found = examine(job, fiscope=copy / "bin/fiscope", status=1)
    assert "perf does not load" in found["hooks"]
    assert found["fiscope run"].startswith("FAIL") and "own perf" in found["fiscope run"]


def test_a_build_without_libdw(job):
    assert examine(job)["source lines"].startswith("ok")
    copy = shutil.copytree(harness.PREFIX, job.cwd / "prefix", symlinks=True)
    (copy / "libexec/fiscope/fiscope-symbolize").unlink()
    found = examine(job, fiscope=copy / "bin/fiscope")["source lines"]
    assert found.startswith("WARN") and "install libdw-dev" in found


def test_no_provider(job):
    assert "unset FI_PROVIDER" in examine(job, FI_PROVIDER="nonesuch", status=1)["providers"]


def test_ports_and_locked_memory(job, tmp_path):
    machine = Machine(tmp_path / "sys").add("hca0", state="init")
    found = examine(job, *machine.inside("ulimit -l 64"))
    assert "subnet manager" in found["RDMA ports"]
    assert found["locked memory"].startswith("WARN") and "64 KiB" in found["locked memory"]
    assert "1 of 2 active: hca1/1" in examine(job, *machine.add("hca1").inside())["RDMA ports"]


@pytest.mark.parametrize("name, problem", [
    ("openmpi", "switched off"), ("openmpi-5", "may prefer UCX"), ("mpich", "note"),
    ("impi", "only between nodes")])
def test_the_fixes_for_an_mpi_work_as_pasted(job, name, problem):
    mpi = harness.Mpi(name)
    found = examine(job, path=mpi.bin, FI_PROVIDER=None)
    assert found["MPI"].startswith("ok") and "profiles it as it is" in found["MPI"]
    assert found["MPI traffic"].startswith("note") and problem in found["MPI traffic"]
    assert ("libfabric of its own" in found["MPI traffic"]) == (mpi.bin != Path("/usr/bin"))
    pasted = "".join(re.search(r"fix: +(export .*?)(note |$)", found[topic])[1] + "\n"
                     for topic in ("FI_HOOK=perf", "MPI traffic"))
    job.run("sh", "-ec", pasted + 'FI_HOOK=perf FI_SCOPE_DIR=records "$@"', "sh",
            *mpi.plain_launcher(2), mpi.compile("fabtests/cluster/kinds.c"), hook=None)
    assert len(job.report()["peers"]) >= 2
    assert examine(job, "sh", "-ec", pasted + '"$@"', "sh", path=mpi.bin)["MPI traffic"].startswith("ok")
