# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What steer must not do to the process around it; the cases are in process.c."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from functional.transcripts import TEST_PLUGINS
from harness import need_program, program, wait_until

PROCESS = program("steer/process")


def run(job, case, provider="shm", hook="perf;steer", **options):
    return job.run(PROCESS, provider, case, hook=hook, **options)


def start(job, *command, **options):
    process = job.start(*command, hook="steer", stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "ready\n", process.communicate()
    return process


def test_after_closefrom_the_jobs_files_stay_open_and_rules_can_still_be_applied(job):
    start(job, PROCESS, "shm", "closes_descriptors")
    (job.cwd / "rules").write_text("rule late then count")
    assert "in 1 process" in job.fiscope("rules", "apply", "rules", job.dir).stdout


def test_memory_for_held_completions_grows_with_use(job):
    assert int(run(job, "address_space", hook="steer").stdout) < 1024


@pytest.mark.sanitized
@pytest.mark.parametrize("provider", ["shm", "udp;ofi_rxd"])
def test_closing_an_endpoint_gives_back_what_it_held(job, provider):
    run(job, "closes_endpoints", provider, FI_STEER_HELD=128)


@pytest.mark.parametrize("publish", ["never", "always"])
def test_a_small_stack_is_enough(job, publish):
    (job.cwd / "rules").write_text("rule all then count")
    run(job, "small_stack", FI_STEER_RULES="rules", FI_PERF_PUBLISH=publish, FI_SCOPE_LOCAL_DIR=job.cwd)
    assert [rule["hits"] for rule in job.report()["rules"] if rule["name"] == "all"] == [2]


def test_a_failure_that_kills_the_job_is_in_the_record(job):
    run(job, "dies_of_a_failure", status=-signal.SIGKILL)
    report = job.report()
    assert [rule["hits"] for rule in report["rules"] if rule["name"] == "flaky"] == [3]
    assert report["traffic_altered"] and "rule-never-matched" not in report.finding_ids()


@pytest.mark.sanitized
def test_the_thread_ends_with_the_last_fabric_and_returns_with_the_next(job):
    run(job, "reopens", "tcp;ofi_rxm")


@pytest.mark.sanitized
def test_memory_that_may_be_a_devices_is_never_read(job):
    run(job, "device_memory", "mock", libfabric="2.6", FI_PROVIDER_PATH=TEST_PLUGINS)


def test_containers_with_one_host_name_and_pid_each_take_requests(job):
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*container, "true"], check=False).returncode:
        pytest.skip("pid namespaces are not allowed here")
    first, second = [start(job, *container, PROCESS, "tcp;ofi_rxm", "waits") for _ in range(2)]
    assert "in 2 processes" in job.fiscope("rules", "clear", job.dir).stdout
    job.finish(first)
    assert "in 1 process" in job.fiscope("rules", "clear", job.dir).stdout
    job.finish(second)


def test_a_request_is_noticed_without_polling_the_directory(job):
    log = job.cwd / "calls"
    began = time.monotonic()
    process = start(job, need_program("strace"), "-f", "-e", "trace=%file", "-o", log,
                    PROCESS, "shm", "waits")
    job.fiscope("rules", "list", job.dir)
    time.sleep(1)
    job.finish(process)
    looks = re.findall(r"stat.*\.request.*ENOENT", log.read_text())
    assert len(looks) <= 1 + (time.monotonic() - began) / 5


def test_peers_ranks_are_known_from_the_first_send_without_perf(job, mpi):
    (job.cwd / "rules").write_text("rule all match op=send,tsend len>1k peer=2 then count\n"
                                   "rule two match op=send,tsend len>1k peer.rank=2 then count")
    process = job.start(*mpi.launcher(3, "rerouted"), mpi.compile("fabtests/steer/exchange.c"), "stop",
                        hook="steer", FI_STEER_RULES=job.cwd / "rules")

    def hits():
        listing = job.fiscope("rules", "list", "--json", job.dir).stdout
        return {rule["name"]: rule["hits"] for rule in json.loads(listing)}

    wait_until(lambda: len(list(job.dir.glob("*.steer"))) == 3 and hits()["all"], 60)
    assert hits()["two"]
    (job.cwd / "stop").touch()
    assert "peer's rank" not in job.finish(process).stderr
    assert not os.listdir(job.dir)
