# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A job that works unhooked works hooked, whatever it does to its own process."""

import json
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from sniff.captures import packets

sys.path.append(str(harness.TOP / "fabtests/trace"))
from tracing import user  # noqa: E402, F401

CASES = harness.program("host/cases")
SANDBOX = harness.program("host/sandbox")
WITHOUT_TRACE = "perf;steer;sniff"
ALL = "perf;trace;steer;sniff"
# Other tests start session daemons, for whose sake the trace hook would load lttng-ust.
WITHOUT_LTTNG_DAEMON = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                        'mount -t tmpfs run /run && LTTNG_HOME=/run exec "$@"', "sh"]
HEADER_SIZE = 4096
RECORD_IDLE = 1 << 8

every_chain = pytest.mark.parametrize("hooks", ["perf", ALL])


def sends(job):
    done = job.fiscope("report", "--json", job.dir)
    assert not done.stderr
    report = harness.Report(json.loads(done.stdout))
    return sum(op["count"] for name, op in report.transfers().items() if name != "fi_recv")


def only_record(job):
    (path,) = job.dir.glob("*.fsr")
    return path


def frames(job):
    return sum(len(packets(path)) for path in job.dir.glob("*.pcapng"))


def start_paused(job, *arguments, **options):
    process = job.start(*WITHOUT_LTTNG_DAEMON, CASES, *arguments, stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def resume(process, pauses_again=False):
    print(file=process.stdin, flush=True)
    if pauses_again:
        assert process.stdout.readline() == "ready\n", process.stderr.read()


@every_chain
@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_closed_standard_streams(job, hooks, closed):
    job.run("sh", "-c", f'exec "$0" prints {closed}', CASES, hook=hooks)
    assert sends(job) == 2000
    assert frames(job) == (4000 if "sniff" in hooks else 0)


@every_chain
def test_daemon_closes_our_descriptors(user, hooks):  # noqa: F811
    """Enough new peers follow that the record outgrows both its file and its first mapping."""
    clients = 12000
    user.run(CASES, "daemonises", clients, hook=hooks, FI_SNIFF_BUFFER="16m")
    assert {path.stat().st_size for path in user.cwd.glob("own.*")} == {0}
    assert sends(user) == 20100 + clients
    assert only_record(user).stat().st_size > 1 << 20
    assert frames(user) == (2 * 20100 + clients if "sniff" in hooks else 0)


def test_ticks_take_no_number_from_the_job(job):
    job.run(CASES, "reopens", 300000)
    assert sends(job) == 300100


@every_chain
def test_file_in_the_place_of_stderr_gets_no_message(job, hooks):
    job.run(CASES, "replaces_stderr", hook=hooks)
    assert (job.cwd / "own.0").read_text() == ""
    assert sends(job) == 10


@pytest.mark.parametrize("hooks, stated", [("perf", 3), (ALL, 6)])
def test_descriptors_are_as_few_as_the_manual_says(job, hooks, stated):
    def held(process):
        return len(os.listdir(f"/proc/{process.pid}/fd"))

    unhooked = start_paused(job, "counts_descriptors", hook=None)
    hooked = start_paused(job, "counts_descriptors", hook=hooks)
    assert min(held(hooked) for _ in range(20)) <= held(unhooked) + stated
    for process in (unhooked, hooked):
        resume(process)
        job.finish(process)


@pytest.mark.parametrize("hooks, stated", [("perf", 3), (WITHOUT_TRACE, 6)])
def test_tight_limit_on_descriptors(job, hooks, stated):
    needed = next(spare for spare in range(10) if not job.run(
        CASES, "few_descriptors", spare, hook=None, status=None).returncode)
    job.run(CASES, "few_descriptors", needed + stated, hook=hooks)
    assert sends(job) == 100


def test_without_a_descriptor_each_hook_warns_and_the_job_fails_as_unhooked(job):
    unhooked, hooked = (job.run(CASES, "few_descriptors", 0, hook=hooks, status=1).stderr.splitlines()
                        for hooks in (None, ALL))
    warnings = [line for line in hooked if line.startswith("fiscope:")]
    assert [line for line in hooked if line not in warnings] == unhooked
    assert len(warnings) == 3 and all("Too many open files" in line for line in warnings)


@pytest.mark.parametrize("hooks, most_mib", [("perf", 32), (ALL, 100)])
def test_address_space(job, hooks, most_mib):
    unhooked, hooked = (int(job.run(*WITHOUT_LTTNG_DAEMON, CASES, "address_space", hook=one).stdout)
                        for one in (None, hooks))
    assert unhooked - hooked <= most_mib


def test_sniff_memory_is_bounded_for_the_process(job):
    """Each of 16 threads has more frames than the buffer holds."""
    without, with_sniff = (int(job.run(CASES, "many_threads", 20000, hook=hooks,
                                       FI_SNIFF_BUFFER="2m", FI_SNIFF_LIMIT="1m").stdout)
                           for hooks in ("perf", "perf;sniff"))
    assert with_sniff - without <= 6


@every_chain
def test_threads_end_with_the_last_fabric_and_return(job, hooks):
    def is_idle():
        return struct.unpack_from("Q", only_record(job).read_bytes(), 24)[0] & RECORD_IDLE

    process = start_paused(job, "unshares", hook=hooks)
    for round_number in (1, 2):
        assert len(os.listdir(f"/proc/{process.pid}/task")) > 1 and not is_idle()
        resume(process, pauses_again=True)
        assert is_idle() and frames(job) == (200 * round_number if "sniff" in hooks else 0)
        resume(process, pauses_again=round_number == 1)
    job.finish(process)
    assert sends(job) == 200


@every_chain
def test_fork_in_a_handler_that_interrupted_a_poll(job, hooks):
    job.run(CASES, "forks_in_handler", hook=hooks, timeout=60)
    assert sends(job) == 200


@pytest.mark.parametrize("work", ["unwinding", "growing"])
def test_fork_in_a_handler_that_interrupted_perfs_own_work(job, work):
    done = job.run(harness.program("host/interrupted"), work, FI_PERF_SUMMARY=0)
    assert done.stderr == ""


@every_chain
def test_clients_come_and_go(job, hooks):
    done = job.run(CASES, "clients_churn", 200000, hook=hooks, FI_SNIFF_LIMIT="1m")
    assert int(done.stdout) <= (20 if hooks == "perf" else 32)
    assert sends(job) == 200000


def test_filter_kills_without_the_setting(job):
    job.run(SANDBOX, CASES, "prints", hook=None)
    job.run(SANDBOX, CASES, "prints", status=-signal.SIGSYS)


@every_chain
@pytest.mark.parametrize("publish", ["never", "always"])
def test_sandbox(job, hooks, publish):
    (job.cwd / "rules").write_text("rule a match op=send then count\n")
    done = job.run(SANDBOX, CASES, "prints", hook=hooks, FI_SCOPE_SANDBOX=1,
                   FI_STEER_RULES="rules", FI_PERF_CNTR="cpu_instr", FI_PERF_PUBLISH=publish,
                   FI_SCOPE_LOCAL_DIR=job.cwd / "local")
    assert ("trace hook stays off" in done.stderr) == ("trace" in hooks)
    assert sends(job) == 2000
    assert frames(job) == (4000 if "sniff" in hooks else 0)


def test_setgid_program_takes_nothing_from_the_environment(job):
    groups = [65534] if not os.getuid() else [g for g in os.getgroups() if g != os.getgid()]
    if not groups:
        pytest.skip("no second group for a set-group-ID program")
    program = Path(shutil.copy(CASES, job.cwd))
    os.chown(program, -1, groups[0])
    program.chmod(0o2700 | 0o010)
    secure, threads = job.run(program, "reports_privilege", hook=ALL).stdout.split()
    if secure == "0":
        pytest.skip("this file system ignores set-group-ID")
    assert threads == "1" and list(job.cwd.iterdir()) == [program]


@every_chain
@pytest.mark.parametrize("damage", [bytes, random.Random(1).randbytes], ids=["zeroes", "noise"])
def test_damaged_record_does_not_harm_the_job(job, hooks, damage):
    process = start_paused(job, "carries_on", 100, hook=hooks)
    with only_record(job).open("r+b") as record:
        (used,) = struct.unpack_from("Q", record.read(HEADER_SIZE), 16)
        record.seek(16)
        record.write(damage(8))
        record.seek(HEADER_SIZE)
        record.write(damage(used - HEADER_SIZE))
    resume(process)
    job.finish(process, timeout=30)


def test_removing_a_live_record_is_safe(job):
    process = start_paused(job, "carries_on", 12000)
    only_record(job).unlink()
    resume(process)
    assert "was deleted while the job ran" in job.finish(process).stderr


def ending(job):
    (rank,) = job.report()["ranks"]
    return [rank[key] for key in ("state", "exit_status", "signal", "pending_at_exit")]


@pytest.mark.parametrize("arguments, status, expected, shown", [
    (["prints"], 0, ["exited", 0, None, 0], "s of start-up\n"),
    (["exits_with_work", 0], 0, ["exited", 0, None, 1], "; 1 exited with transfers pending"),
    (["exits_with_work", 3], 3, ["exited", 3, None, 1], "; 1 exited with status 3"),
    (["exits_on_sigterm"], 1, ["killed", 1, signal.SIGTERM, None], "killed (SIGTERM)"),
])
def test_how_a_process_ended(job, arguments, status, expected, shown):
    job.run(CASES, *arguments, status=status)
    assert ending(job) == expected
    assert ("unclosed-objects" in job.report().finding_ids()) == (arguments == ["exits_with_work", 0])
    assert shown in job.fiscope("report", job.dir).stdout.splitlines(keepends=True)[1]


@pytest.mark.parametrize("how, status, expected", [
    ("_exit", 0, ["exited", 0]), ("_Exit", 3, ["exited", 3]), ("execv", 1, ["exited", None]),
    ("execvp", 1, ["exited", None]), ("execve", 12, ["exited", None]), ("execlp", 1, ["exited", None]),
    ("execle", 12, ["exited", None]), ("kill", -signal.SIGKILL, ["killed", None])])
def test_an_ending_that_runs_no_exit_handlers(job, how, status, expected):
    """Each first tries an exec that fails."""
    job.run(CASES, "ends_abruptly", status=status, HOW=how)
    assert ending(job)[:2] == expected
    assert ("1 ended by exec" in job.fiscope("report", job.dir).stdout) == how.startswith("exec")


@pytest.mark.parametrize("publish", ["never", "always"])
def test_run_tells_the_signal_that_killed_its_child(job, publish):
    job.fiscope("run", "-o", job.dir, harness.program("common/traffic"), "shm", 1, 8, "send", "kill",
                status=128 + signal.SIGKILL, FI_PERF_PUBLISH=publish,
                FI_SCOPE_LOCAL_DIR=job.cwd / "local")
    assert ending(job) == ["killed", None, signal.SIGKILL, None]
