# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The link action; the scenarios are in link.c."""

import pytest
from functional.transcripts import TEST_PLUGINS
from harness import FISCOPE, program
from steer.test_actions import SMALL_BUFFERS

SCENARIOS = """order bandwidth injects computing_sender overlapped_by_sender overlapped_by_both
    slow_real_network one_sided blocking_sender removed_rule closing_sender""".split()


@pytest.mark.parametrize("provider, libfabric, thread_safe", [
    pytest.param("tcp;ofi_rxm", "1.17", None, marks=pytest.mark.sanitized),
    ("shm", "1.17", 1), ("shm", "2.6", None), ("tcp", "2.6", None), ("tcp", "1.22", 1)])
def test_scenarios(job, provider, libfabric, thread_safe):
    result = job.run(program("steer/link"), provider, *SCENARIOS, hook="perf;steer",
                     libfabric=libfabric, THREAD_SAFE=thread_safe, **SMALL_BUFFERS)
    assert result.stdout.split() == SCENARIOS
    report = job.report()
    assert report["traffic_altered"] and not report["errors"]
    assert not [rule for rule in report["rules"] if rule["unhonoured"]]


@pytest.mark.sanitized
def test_an_endpoint_closes_while_another_thread_waits_for_its_link(job):
    done = job.run(program("steer/link"), "tcp;ofi_rxm", "closing_during_removal", hook="steer", THREAD_SAFE=1,
                   GLIBC_TUNABLES="glibc.malloc.perturb=165:glibc.malloc.tcache_count=0", **SMALL_BUFFERS)
    assert done.stdout == "closing_during_removal\n"


def on_mock(job, case):
    return job.run(program("steer/process"), "mock", case, hook="steer", libfabric="2.6",
                   FI_PROVIDER_PATH=TEST_PLUGINS)


@pytest.mark.sanitized
def test_a_send_that_the_provider_refuses_later_completes_with_its_error(job):
    on_mock(job, "refused_later")


def test_exit_waits_for_what_is_on_the_link(job):
    assert "fi_tinject" in on_mock(job, "exits").stdout


def test_an_mpi_job_runs_over_a_link(job, mpi):
    (job.cwd / "rules").write_text("rule slow match op=tx then link bandwidth=1gbit latency=1ms")
    (job.cwd / "stop").touch()
    job.run(FISCOPE, "run", "--rules", "rules", "-o", job.dir, "--", *mpi.launcher(3, "rerouted"),
            mpi.compile("fabtests/steer/exchange.c"), "stop", hook=None)
    report = job.report()
    (rule,) = report["rules"]
    sent = sum(op["count"] for name, op in report.transfers().items() if "recv" not in name)
    assert rule["hits"] == sent > 0 and not rule["unhonoured"]
    assert "altered by flow rules (slow)" in job.fiscope("diff", job.dir, job.dir).stdout
