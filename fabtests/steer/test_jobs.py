# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Rules in whole jobs: from a file, applied while they run, and in the report."""

import json
import os
import signal
import subprocess

import pytest
from harness import BUILD_NAME, FISCOPE, program, wait_until

TRAFFIC = [program("common/traffic"), "shm", 100, 64, "tsend"]


def write(job, text, name="rules"):
    (job.cwd / name).write_text(text)
    return job.cwd / name


def rules_of(report):
    return {rule["name"]: rule for rule in report["rules"]}


def listed(job):
    result = job.fiscope("rules", "list", "--json", job.dir)
    return {rule["name"]: rule for rule in json.loads(result.stdout)}


def start_chatter(job, **variables):
    process = job.start(program("steer/chatter"), "shm", hook="perf;steer", stdin=subprocess.PIPE,
                        **variables)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.sanitized
def test_run_with_rules_reports_each_one(job):
    write(job, """rule all match op=tsend then count
                  rule slow match op=tsend nth<=10 then delay 1ms
                  rule idle match op=write then drop
                  rule lost match op=tsend nth=1 then to 99""")
    result = job.fiscope("run", "-o", job.dir, "--rules", "rules", "--", *TRAFFIC)
    report = job.report()
    rules = rules_of(report)
    assert {name: (rule["hits"], rule["bytes"], rule["unhonoured"]) for name, rule in rules.items()} \
        == {"all": (100, 6400, 0), "slow": (10, 640, 0), "idle": (0, 0, 0), "lost": (1, 64, 1)}
    assert all(rule["status"] == "installed" and rule["backend"] == "ops" and rule["install_ns"]
               for rule in rules.values())
    assert report["rule_install_ns"]["samples"] == 4 and report["traffic_altered"]
    assert {"rule-never-matched", "rule-unhonoured"} <= set(report.finding_ids())
    assert "never matched: idle." in " ".join(result.stderr.split())
    assert "altered" in job.fiscope("report", job.dir).stdout.strip().splitlines()[0]
    assert {path.suffix for path in job.dir.iterdir()} - {".tsv"} == {".fsr"}


@pytest.mark.parametrize("action, altered", [("count", False), ("delay 1us", True)])
def test_the_summary_at_exit_says_if_traffic_was_altered(job, action, altered):
    write(job, f"rule all match op=tsend then {action}")
    summary = job.run(*TRAFFIC, hook="perf;steer", FI_STEER_RULES="rules").stderr
    assert "posted 100 transmits" in summary
    assert ("altered by flow rules" in summary) == altered


def test_counting_is_not_altering_and_rules_may_come_by_a_pipe(job):
    job.run("sh", "-c", 'echo rule all match op=tsend then count | "$@"', "sh", FISCOPE, "run",
            "-o", job.dir, "--rules", "/dev/stdin", "--", *TRAFFIC, hook=None)
    report = job.report()
    assert rules_of(report)["all"]["hits"] == 100 and not report["traffic_altered"]


def test_chance_repeats_from_run_to_run(job):
    rules = write(job, "".join(f"rule r{n} match op=tsend chance=1/2 then count\n" for n in range(9)))
    runs = []
    for provider in ["shm", "tcp;ofi_rxm"]:
        directory = job.cwd / str(len(runs))
        job.traffic(provider, 100, hook="perf;steer", FI_STEER_RULES=rules, FI_SCOPE_DIR=directory)
        runs.append([rule["hits"] for rule in job.report(directory=directory)["rules"]])
    assert runs[0] == runs[1] and len(set(runs[0])) > 3


@pytest.mark.sanitized
def test_a_file_with_an_error_installs_nothing(job):
    rules = write(job, "rule good match op=tsend then drop\nrule bad match op=tsend then dorp")
    result = job.fiscope("run", "--rules", "rules", "--", "touch", "started", status=1)
    assert "rules:2:30:" in result.stderr and not (job.cwd / "started").exists()

    result = job.run(*TRAFFIC, hook="perf;steer", FI_STEER_RULES=rules)
    report = job.report()
    assert "runs unsteered" in result.stderr and "rules-not-installed" in report.finding_ids()
    assert [(rule["name"], rule["status"]) for rule in report["rules"]] == [("bad", "refused")]


def test_with_no_rules_the_hook_says_nothing_and_leaves_nothing(job):
    result = job.run(*TRAFFIC, hook="steer", FI_SCOPE_DIR=None)
    assert not result.stderr and not list(job.cwd.iterdir())


def test_a_million_rules_are_within_the_limit_and_two_million_and_one_are_not(job):
    write(job, "".join(f"rule {n} match tag={n} then count\n" for n in range(1_000_000)))
    assert "1,000,000 rules" in job.fiscope("rules", "check", "rules").stdout
    write(job, "rule a then count\n" * 2_000_001)
    assert "rules:2000001:1: " in job.fiscope("rules", "check", "rules", status=1).stderr


@pytest.mark.sanitized
def test_apply_list_and_clear_on_a_running_job(job):
    process = start_chatter(job, FI_STEER_RULES=write(job, "rule all match op=tsend then count"))
    write(job, "rule slow match op=tsend then delay 1ms", "more")
    job.fiscope("rules", "apply", "--add", "more", job.dir)
    wait_until(lambda: listed(job)["slow"]["hits"])

    write(job, "rule slow match op=tsend then goto nowhere", "more")
    assert "more:1:1" in job.fiscope("rules", "apply", "--add", "more", job.dir, status=1).stderr
    assert listed(job)["slow"]["text"].endswith("delay 1ms")

    write(job, "rule all match op=tsend then count\nrule paced then meter cir=1kops", "more")
    job.fiscope("rules", "apply", job.dir, "more")
    assert "meter cir=1kops" in job.fiscope("rules", "list", job.dir).stdout
    assert "no rule is called 'x'" in job.fiscope("rules", "clear", job.dir, "x", status=1).stderr
    job.fiscope("rules", "clear", job.dir, "paced")
    assert list(listed(job)) == ["all"]

    sent = int(job.finish(process).stdout)
    rules = rules_of(job.report())
    assert (rules["all"]["hits"], rules["all"]["status"]) == (sent, "installed")
    assert (rules["slow"]["status"], rules["slow"]["refusals"]) == ("removed", 1)
    assert "no process" in job.fiscope("rules", "list", job.dir, status=1).stderr


def test_a_stopped_job_is_left_unchanged_and_a_killed_one_keeps_its_hits(job):
    process = start_chatter(job, FI_STEER_RULES=write(job, "rule all match op=tsend then count"))
    process.send_signal(signal.SIGSTOP)
    assert "is unchanged" in job.fiscope("rules", "clear", "--timeout", 1, job.dir, status=1).stderr
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: rules_of(job.report())["all"]["hits"])
    assert list(listed(job)) == ["all"]
    process.kill()
    process.wait()
    assert "no process" in job.fiscope("rules", "list", job.dir, status=1).stderr
    assert rules_of(job.report())["all"]["hits"]


@pytest.mark.parametrize("flaw", ["writable by others", "a link", "another user's"])
def test_only_the_owners_requests_are_served(job, flaw):
    if flaw == "another user's" and os.geteuid():
        pytest.skip("only root can give a file away")
    start_chatter(job)
    (presence,) = job.dir.glob("*.steer")
    request = presence.with_suffix(".request")
    draft = write(job, "add 1 test\nrule foreign then count\n", "draft")
    draft.chmod(0o666 if flaw == "writable by others" else 0o644)
    if flaw == "another user's":
        os.chown(draft, 65534, -1)
    request.symlink_to(draft) if flaw == "a link" else draft.rename(request)
    with open(presence, "r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"a")
    wait_until(lambda: "steer-foreign-request" in job.report().finding_ids())
    assert not listed(job)


def test_an_mpi_job_is_slowed_toward_one_peer_while_it_runs(job, mpi):
    exchange = mpi.compile("fabtests/steer/exchange.c")
    process = job.start(FISCOPE, "run", "--hooks", "steer", "-o", job.dir, "--",
                        *mpi.launcher(3, "rerouted"), exchange, "stop", hook=None)
    wait_until(lambda: len(list(job.dir.glob("*.steer"))) == 3, 60)
    # A shorter delay could be put down to waits for a CPU, on a crowded machine.
    write(job, "rule slow match op=send,tsend rank=0 peer.rank=2 len>1k then delay 60ms")
    wait_until(lambda: len(job.report()["peers"]) == 6, 60)
    assert "3 processes" in job.fiscope("rules", "apply", "rules", job.dir).stdout
    wait_until(lambda: listed(job)["slow"]["hits"] >= 40, 60)
    write(job, "", "stop")
    job.finish(process)

    report = job.report()
    assert rules_of(report)["slow"]["status"] == "installed" and report["traffic_altered"]
    (finding,) = [finding for finding in report["findings"] if finding["id"] == "slow-link"]
    assert "rank 0 to rank 2" in finding["text"]


@pytest.mark.sanitized
def test_a_process_between_fabrics_is_listed_and_changed(job):
    def go_on():
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"

    def hits():
        return {name: rule["hits"] for name, rule in listed(job).items()}

    def refusal(*arguments):
        result = job.fiscope("rules", *arguments, status=1)
        assert not result.stdout
        return result.stderr

    sanitizers_threads = int(BUILD_NAME == "tsan")
    process = job.start(program("host/cases"), "unshares", sanitizers_threads, hook="perf;steer",
                        stdin=subprocess.PIPE, FI_STEER_RULES=write(job, "rule first match op=tx then count"))
    assert process.stdout.readline() == "ready\n"
    go_on()
    assert hits() == {"first": 100}
    added = job.fiscope("rules", "apply", "--add", write(job, "rule second match op=tx then count"), job.dir)
    assert added.stdout.startswith("Queued for 1 process with")
    job.fiscope("rules", "clear", job.dir, "first")
    for text in "rule t table t then count", "rule to_t then goto t":
        job.fiscope("rules", "apply", "--add", write(job, text), job.dir)
    assert "no rule is called 'first'" in refusal("clear", job.dir, "first")
    assert "table 't' has no rule" in refusal("clear", job.dir, "t")
    assert "table 'u' has no rule" in refusal("apply", "--add", write(job, "rule lost then goto u"), job.dir)
    assert "cannot be queued" in refusal("apply", write(job, "rule p on lo ingress then count"), job.dir)
    job.fiscope("rules", "clear", job.dir, "t", "to_t")
    assert "has changes queued" in job.fiscope("rules", "list", job.dir).stderr
    go_on()
    assert hits() == {"second": 100}
    go_on()
    job.fiscope("rules", "clear", job.dir)
    print(file=process.stdin, flush=True)
    job.finish(process)
    assert [path.suffix for path in job.dir.iterdir()] == [".fsr"]
