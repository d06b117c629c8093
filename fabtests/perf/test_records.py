# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A record is whole however its process ends, and a job runs on whatever happens to it."""

import os
import shutil
import signal
import stat
import subprocess

import pytest
from cluster.file_operations import publishers
from harness import need_program, program, wait_until

TRAFFIC = [program("common/traffic"), "tcp;ofi_rxm", 25, 64, "tsend"]
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("fiscope: ")]


def record_of(job):
    (path,) = job.dir.glob("*.fsr")
    return path


@pytest.mark.sanitized
@pytest.mark.parametrize("ending, status, state", [
    ("exit", 0, "exited"), ("abort", -signal.SIGABRT, "killed"), ("kill", -signal.SIGKILL, "killed")])
def test_a_record_is_whole_without_fi_close(job, ending, status, state):
    job.run(*TRAFFIC, ending, status=status)
    report = job.report()
    assert report["ranks"][0]["state"] == state
    assert (report.op("fi_tsend")["count"], report.op("fi_trecv")["count"]) == (25, 26)
    assert report.op("fi_tsend")["completion_ns"]["samples"] == 25


def test_a_stopped_process_is_read_from_outside(job):
    process = job.start(*TRAFFIC, "hang")
    while process.stdout.readline() != "pending\n":
        pass
    process.send_signal(signal.SIGSTOP)
    report = job.report()
    assert (report["ranks"][0]["state"], report.op("fi_tsend")["count"]) == ("running", 25)


@pytest.mark.sanitized
def test_each_side_of_a_fork_keeps_its_own_counts(job):
    result = job.run(program("perf/forks"))
    assert len(messages(result)) == 1
    counts = []
    for path in sorted(job.dir.glob("*.fsr")):
        alone = job.cwd / path.stem
        alone.mkdir()
        shutil.copy(path, alone)
        report = job.report(directory=alone)
        assert report["ranks"][0]["state"] == "exited"
        assert all(entry["opened"] == entry["closed"] for entry in report["objects"])
        counts.append(report.op("fi_tsend")["completed"])
    assert sorted(counts) == [7, 20]


def test_the_ticker_does_not_keep_a_process_alive(job):
    job.run(program("perf/forks"), "pthread_exit", timeout=30)
    assert job.report().op("fi_tsend")["count"] == 20


def test_the_default_directory_is_private_and_named_in_the_summary(job):
    (summary,) = messages(job.run(*TRAFFIC, FI_SCOPE_DIR=None))
    (directory,) = job.cwd.glob("fiscope-*")
    assert f"25 transmits (1.56 KiB) and 25 receives" in summary and str(directory) in summary
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (directory, *directory.iterdir())]
    assert modes == [0o700, 0o600]


@pytest.mark.parametrize("variables, rank, name", [
    ({"OMPI_COMM_WORLD_RANK": 3, "PMIX_NAMESPACE": "77", "SLURM_PROCID": 0}, 3, "77"),
    ({"PMIX_RANK": 4, "PMIX_NAMESPACE": "slurm.pmix.9.0"}, 4, "slurm.pmix.9.0"),
    ({"PMI_RANK": 5, "PMI_JOBID": "a/b"}, 5, "a/b"),
    ({"SLURM_PROCID": 6, "SLURM_JOB_ID": 12, "SLURM_STEP_ID": 1}, 6, "slurm-12.1"),
])
def test_rank_and_job_come_from_the_launcher(job, variables, rank, name):
    assert not messages(job.run(*TRAFFIC, FI_SCOPE_DIR=None, **variables))
    (entry,) = job.report(directory=job.cwd / f"fiscope-{name.replace('/', '_')}")["ranks"]
    assert (entry["rank"], entry["job"], entry["host"]) == (rank, name, os.uname().nodename)


def test_records_of_different_jobs_get_a_warning(job):
    for number in (1, 2):
        job.run(*TRAFFIC, SLURM_JOB_ID=number)
    assert "different jobs" in job.fiscope("report", job.dir).stderr
    report = job.report()
    assert "mixed-jobs" in report.finding_ids() and report.op("fi_tsend")["count"] == 50


def test_a_path_may_have_spaces_and_accents(job):
    job.dir = job.cwd / "données de l'été" / "run 1"
    (summary,) = messages(job.run(*TRAFFIC))
    command = summary[summary.index("fiscope report"):]
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], text=True)
    assert words.splitlines()[2:] == [str(job.dir)]
    assert job.report().op("fi_tsend")["count"] == 25


def make_file(job):
    job.dir.write_text("")


def make_link(job):
    (job.cwd / "elsewhere").mkdir()
    job.dir.symlink_to("elsewhere")
    job.dir = f"{job.dir}/"


def give_away(job):
    job.dir.mkdir(0o777)
    os.chown(job.dir, NOBODY, NOBODY)


def make_unwritable(job):
    job.dir = "/proc/self/fiscope"


@pytest.mark.parametrize("spoil, cause", [
    (make_file, "Not a directory"), (make_link, "symbolic link"), (make_unwritable, "No such file"),
    pytest.param(give_away, "another user", marks=as_root)])
def test_an_unusable_directory_gives_one_message(job, spoil, cause):
    spoil(job)
    (message,) = messages(job.run(*TRAFFIC))
    assert cause in message and "FI_SCOPE_DIR" in message
    assert not list(job.cwd.rglob("*.fsr"))


@as_root
@pytest.mark.parametrize("size, words", [("8k", "nothing is saved"), ("40k", "will be incomplete")])
def test_a_full_disk_gives_one_message(job, size, words):
    job.dir.mkdir()
    script = f'mount -t tmpfs -o size={size},mode=700 none records && "$@" && cp -r records kept'
    result = job.run(need_program("unshare"), "-m", "sh", "-c", script, "sh", *TRAFFIC[:-1],
                     "tsend,send,tsendv,sendv,tsendmsg,write,read", FI_PERF_SUMMARY=0)
    (message,) = messages(result)
    assert "No space left" in message and words in message
    if "incomplete" in words:
        report = job.report(directory=job.cwd / "kept")
        assert not report["ranks"][0]["complete"] and "record-full" in report.finding_ids()


def test_a_file_size_limit_does_not_kill_the_job(job):
    (message,) = messages(job.run("sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", *TRAFFIC))
    assert "File too large" in message


def test_a_directory_that_is_removed_mid_run_is_reported(job):
    process = job.start(*TRAFFIC[:2], 30000, *TRAFFIC[3:])
    wait_until(lambda: list(job.dir.glob("*.fsr")))
    process.send_signal(signal.SIGSTOP)
    shutil.rmtree(job.dir)
    process.send_signal(signal.SIGCONT)
    (message,) = messages(job.finish(process))
    assert "was deleted" in message


@as_root
def test_a_reused_pid_overwrites_nothing(job):
    for _ in range(2):
        job.run(need_program("unshare"), "--pid", "--fork", "--mount-proc", *TRAFFIC)
    report = job.report()
    assert [(rank["pid"], rank["state"]) for rank in report["ranks"]] == [(1, "exited")] * 2


@as_root
def test_a_setgid_program_ignores_our_settings(job):
    """A library that libfabric finds by itself would otherwise write where its caller says."""
    copy = shutil.copy(program("common/traffic"), job.cwd)
    os.chown(copy, 0, NOBODY)
    os.chmod(copy, 0o2755)
    result = job.run(copy, *TRAFFIC[1:], FI_PERF_SAMPLE="nonsense")
    assert not job.dir.exists() and not list(job.cwd.glob("fiscope-*"))
    assert "nonsense" not in result.stderr


def test_a_killed_process_s_node_local_file_is_salvaged_and_removed(job):
    local = job.cwd / "local"
    settings = {"FI_PERF_PUBLISH": "always", "FI_SCOPE_LOCAL_DIR": local}
    job.run(*TRAFFIC, "kill", status=-signal.SIGKILL, **settings)
    assert len(list(local.rglob("*.fsr"))) == 1
    assert job.report().op("fi_tsend")["count"] == 25
    wait_until(lambda: not publishers(local))
    job.run(*TRAFFIC, FI_SCOPE_DIR=job.cwd / "next", **settings)
    wait_until(lambda: not list(local.glob("*/*")))
    report = job.report()
    assert (report["ranks"][0]["state"], report.op("fi_tsend")["count"]) == ("killed", 25)


def cut_short(data):
    return data[:5000]


def overwrite_a_block(data):
    return data[:4096] + b"\xff" * 64 + data[4160:]


def raise_version(data):
    return data[:8] + (1000).to_bytes(4, "little") + data[12:]


@pytest.mark.sanitized
@pytest.mark.parametrize("damage, cause", [
    (cut_short, "cut short"), (overwrite_a_block, "damaged"), (raise_version, "newer fiscope"),
    (lambda data: b"", "empty"), (lambda data: b"hello, world\n", "not a fiscope record")])
def test_a_damaged_record_is_named_and_the_rest_reported(job, damage, cause):
    job.run(*TRAFFIC)
    (job.dir / "bad.fsr").write_bytes(damage(record_of(job).read_bytes()))
    (message,) = messages(job.fiscope("report", job.dir))
    assert "bad.fsr" in message and cause in message
    assert job.report().op("fi_tsend")["count"] == 25
