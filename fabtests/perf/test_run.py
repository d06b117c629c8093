# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope run, and the command's manners."""

import csv
import io
import shutil
import signal

import pytest
from harness import FISCOPE, HOOK_DIR, PREFIX, program

TRAFFIC = [program("common/traffic"), "shm", 5, 64, "tsend,send"]


def environment_under_run(job, *options, **variables):
    out = job.fiscope("run", "--no-report", *options, "--", "env", "-0", **variables).stdout
    return dict(line.split("=", 1) for line in out.split("\0") if line)


@pytest.mark.sanitized
def test_it_reports_on_stderr_and_leaves_stdout_to_the_job(job):
    result = job.fiscope("run", "-o", job.dir, *TRAFFIC)
    assert result.stdout.startswith("eagain") and len(result.stdout.splitlines()) == 1
    assert "fi_tsend" in result.stderr and str(job.dir) in result.stderr
    assert job.report().op("fi_tsend")["count"] == 5


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["./absent"], 127), (["/"], 126)])
def test_it_returns_the_jobs_status(job, command, status):
    job.fiscope("run", "--", *command, status=status)
    assert not list(job.cwd.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_it_forwards_signals(job, number):
    script = f"trap 'exit 40' {int(number)}; echo ready; while sleep 0.05; do :; done"
    process = job.start("env", "--default-signal", FISCOPE, "run", "sh", "-c", script, hook=None)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    job.finish(process, status=40)


def test_it_refuses_a_directory_with_records(job):
    job.fiscope("run", "-o", job.dir, *TRAFFIC)
    result = job.fiscope("run", "-o", job.dir, "echo", "ran", status=1)
    assert "already holds records" in result.stderr and not result.stdout


def test_it_keeps_the_users_hooks_and_providers(job):
    env = environment_under_run(job, "--hooks", "mine", FI_HOOK="debug", FI_PROVIDER_PATH="@/theirs")
    assert (env["FI_HOOK"], env["FI_PROVIDER_PATH"]) == ("debug;perf;mine", f"@/theirs:{HOOK_DIR}")


def test_it_keeps_the_providers_that_libfabric_would_have_found(job):
    library = job.cwd / "lib"
    (library / "libfabric").mkdir(parents=True)
    (library / "libfabric/libtheirs-fi.so").touch()
    (library / "libfabric.so.1").touch()
    env = environment_under_run(job, LD_LIBRARY_PATH=library)
    assert env["FI_PROVIDER_PATH"] == f"{HOOK_DIR}:{library}/libfabric"


def test_it_says_when_the_hook_did_not_load(job):
    moved = shutil.copytree(PREFIX, job.cwd / "moved", symlinks=True)
    job.run(moved / "bin/fiscope", "run", "-o", job.dir, *TRAFFIC, hook=None)
    assert job.report().op("fi_tsend")["count"] == 5
    (moved / "lib/fiscope/perf.so").write_text("broken")
    result = job.run(moved / "bin/fiscope", "run", *TRAFFIC, hook=None)
    assert "because the perf hook did not load" in result.stderr and "perf.so" in result.stderr


@pytest.mark.parametrize("arguments, words", [
    ([], "Usage"), (["reprot"], "did you mean 'report'"), (["run"], "needs a command"),
    (["report", "--jsno", "x"], "did you mean --json"), (["run", "-o"], "needs a value"),
    (["report"], "one job directory")])
def test_wrong_usage_exits_2(job, arguments, words):
    assert words in job.fiscope(*arguments, status=2).stderr


def test_a_missing_or_empty_directory_fails_with_the_reason(job):
    assert "No such file" in job.fiscope("report", "absent", status=1).stderr
    assert "'fiscope run'" in job.fiscope("report", job.cwd, status=1).stderr


def test_a_report_that_cannot_be_written_fails(job):
    job.run(*TRAFFIC)
    result = job.run("sh", "-c", '"$0" report records >/dev/full', FISCOPE, hook=None, status=1)
    assert "No space left" in result.stderr


def test_csv_has_the_same_counts_as_json(job):
    job.run(*TRAFFIC)
    rows = list(csv.DictReader(io.StringIO(job.fiscope("report", "--csv", job.dir).stdout)))
    assert {row["op"]: int(row["count"]) for row in rows} == {
        op["op"]: op["count"] for op in job.report()["ops"]}


def test_a_decimal_comma_locale_changes_nothing(job):
    job.run("localedef", "-i", "de_DE", "-f", "UTF-8", job.cwd / "de_DE.UTF-8", hook=None)
    german = {"LOCPATH": job.cwd, "LC_ALL": "de_DE.UTF-8"}
    assert job.run("/usr/bin/printf", "%.1f", "1", hook=None, **german).stdout == "1,0"
    job.run(*TRAFFIC, **german)
    for form in ([], ["--json"], ["--csv"], ["--html"], ["--prometheus"]):
        plain = job.fiscope("report", *form, job.dir).stdout
        assert job.fiscope("report", *form, job.dir, **german).stdout == plain
