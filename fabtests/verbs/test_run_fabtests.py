# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""scripts/run-fabtests tells a difference from a flaky case. Scripts stand in for upstream's."""

import subprocess

import pytest
from harness import PREFIX, TOP, missing, program

TRAFFIC = f'exec {program("common/traffic")} "$2" 10 8 tsend'
ONCE_HOOKED = '[ -z "$FI_HOOK" ] || [ -e "$0.ran" ] || { : >"$0.ran"; %s; }; ' + TRAFFIC
CASES = {
    "fi_good": TRAFFIC,
    "fi_broken": f'[ -z "$FI_HOOK" ] || {{ echo broke here; exit 1; }}; {TRAFFIC}',
    "fi_flaky": ONCE_HOOKED % "exit 1",
    "fi_crashes": ONCE_HOOKED % "ulimit -c 0; kill -SEGV $$",
    "fi_corrupts": ONCE_HOOKED % "echo Data check error at byte 3; exit 1",
    "fi_absent": "exit 61",
    "fi_stuck": "exec sleep 1000",
    "fi_bare": "exit 0",
    # The server is ready once it has a file in /dev/shm, and the client has one more argument.
    "fi_pair": f'if [ $# = 4 ]; then : >/dev/shm/ready; else [ -e /dev/shm/ready ]; fi && {TRAFFIC}',
}


@pytest.fixture
def run_fabtests(job):
    if subprocess.run(["unshare", "--map-root-user", "--net", "--mount", "true"]).returncode:
        missing("a kernel that allows user namespaces")
    for name, script in CASES.items():
        (job.cwd / name).write_text(f"#!/bin/sh\n{script}\n")
        (job.cwd / name).chmod(0o755)
    single = "".join(f'\t"{name}"\n' for name in CASES if name != "fi_pair")
    (job.cwd / "runfabtests.sh").write_text(
        f'unit_tests=(\n{single})\nfunctional_tests=(\n\t"fi_pair"\n)\n')
    return lambda *arguments, status: job.run(
        TOP / "scripts/run-fabtests", "--prefix", PREFIX, *arguments, job.cwd, "shm", hook=None,
        status=status)


def test_a_flaky_case_is_tried_again(run_fabtests):
    lines = run_fabtests("--only", "good|flaky|absent|pair", status=0).stdout.splitlines()
    assert [line.split()[:3] for line in lines[:-1]] == [
        ["kept", "shm", "fi_good"], ["kept", "shm", "fi_flaky"], ["unsupported", "shm", "fi_absent"],
        ["kept", "shm", "fi_pair"], ["retried", "shm", "fi_flaky"]]
    assert "hooked: failed, passed" in lines[-2]
    assert lines[-1] == ("shm: of 4 cases, 3 pass unhooked and hooked, 0 differ, 1 are unsupported "
                         "and 0 fail unhooked; 1 needed a retry; perf saw 80 transfers")


@pytest.mark.parametrize("options", [[], ["--lazy"]])
def test_a_crash_or_wrong_data_is_never_tried_again(run_fabtests, options):
    out = run_fabtests(*options, "--only", "good|crashes|corrupts", status=1).stdout
    assert "DIFFERS     shm  fi_crashes  unhooked: passed; hooked: crashed\n" in out
    assert "DIFFERS     shm  fi_corrupts  unhooked: passed; hooked: wrong data\n" in out
    assert "kept        shm  fi_good" in out


def test_a_difference_is_listed_with_its_output(run_fabtests):
    out = run_fabtests("--only", "good|broken", status=1).stdout
    assert "DIFFERS     shm  fi_broken  unhooked: passed; hooked: failed, failed, failed" in out
    assert "broke here" in out


def test_a_run_in_which_nothing_passes_is_no_success(run_fabtests):
    assert "timed out" in run_fabtests("--only", "stuck", "--timeout", 0.2, status=1).stdout


@pytest.mark.parametrize("arguments, status, cause", [
    (["--only", "bare"], 1, "passed without loading the perf hook"),
    (["--hooks", "perf,nosuch"], 1, "no hook 'nosuch'"),
    (["--only", "nothing"], 1, "no such case"),
    (["--sets", "long"], 2, "'long'")])
def test_errors_name_their_cause(run_fabtests, arguments, status, cause):
    assert cause in run_fabtests(*arguments, status=status).stderr
