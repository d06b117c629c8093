# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each action's effect at the receiver or the CQ; the scenarios are in actions.c and contract.c."""

import pytest
from harness import LIBFABRICS, SANITIZED, program
from lab import in_lab, lab  # noqa: F401

ACTIONS = """count drop drop_write fail miss_and_goto set to mirror mirror_inject sample meter
    colours delay delay_receive nth unhonoured api""".split()
CONTRACT = """context_format msg_format data_format selective counters sread poll_set cancel
    close_while_held""".split()
# shm has no descriptor to wait on.
WAITS = ["wait_fd", "wait_set"]
# Each scenario opens three endpoints, and rxm's own sizes would take most of the time.
SMALL_BUFFERS = {"FI_OFI_RXM_MSG_RX_SIZE": 16, "FI_OFI_RXM_BUFFER_SIZE": 512,
                 "FI_OFI_RXM_RX_SIZE": 256, "FI_OFI_RXM_TX_SIZE": 256}
SCENARIOS = program("steer/scenarios")


def play(runner, provider, names, hook="perf;steer", **options):
    result = runner.run(SCENARIOS, provider, *names, hook=hook, **SMALL_BUFFERS, **options)
    assert result.stdout.split() == names


@pytest.mark.sanitized
@pytest.mark.parametrize("libfabric", LIBFABRICS[:1] if SANITIZED else LIBFABRICS)
@pytest.mark.parametrize("provider", ["shm", "tcp;ofi_rxm"])
def test_actions_and_their_completions(job, provider, libfabric):
    play(job, provider, ACTIONS + CONTRACT + (WAITS if provider != "shm" else []),
         libfabric=libfabric)


@pytest.mark.sanitized
@pytest.mark.parametrize("hook", ["steer", "steer;perf"])
def test_no_operation_is_lost_or_doubled_while_threads_post_and_rules_change(job, hook):
    play(job, "shm", ["changing"], hook)


def test_a_delay_ends_in_a_job_that_replaces_the_clock(job):
    play(job, "tcp;ofi_rxm", ["sread", *WAITS], LD_PRELOAD=program("sampling/.libs/stepped_clock.so"),
         MONOTONIC_CLOCK_LEAD=3600)


def test_the_report_shows_the_applications_view(job):
    play(job, "tcp;ofi_rxm", ["mirror", "fail"])
    report = job.report()
    sends = report.op("fi_tsend")
    assert (sends["count"], sends["errors"]) == (5, 1)
    assert not [op for op in report["pending"] if op["op"] == "fi_tsend"]


@pytest.mark.sanitized
@pytest.mark.parametrize("hook", ["perf;steer", "steer;perf"])
@pytest.mark.parametrize("name, entries", [("made_during_read", 1), ("held_during_read", 0)])
def test_a_read_that_a_new_rule_changes_is_counted_as_it_returned(job, name, entries, hook):
    play(job, "shm", [name], hook)
    report = job.report()
    read = report.op("fi_cq_sread")
    assert (read["count"], read["entries"], read["empty"]) == (1, entries, 1 - entries)
    assert report.op("fi_tsend")["completed"] == entries


def test_a_full_pool_of_held_completions_pushes_back(job):
    play(job, "shm", ["crowded"], FI_STEER_HELD=128)


@in_lab
@pytest.mark.parametrize("names", [ACTIONS + ["selective", "counters"], ["sread", "wait_fd"]],
                         ids=["actions", "waits"])
def test_over_verbs(lab, names):  # noqa: F811
    play(lab, "verbs;ofi_rxm", names, FI_VERBS_IFACE="n1", FI_VERBS_DEVICE_NAME="rxe2")


@in_lab
def test_delay_on_connected_verbs_endpoints(lab):  # noqa: F811
    (lab.cwd / "rules").write_text("rule slow match op=send provider=verbs then delay 50ms")
    client, _ = lab.pingpong("verbs", "msg", 10, 4096, hook="perf;steer",
                             FI_STEER_RULES=lab.cwd / "rules")
    microseconds_each_way = float(client.stdout.split()[-2])
    (rule,) = lab.report()["rules"]
    assert microseconds_each_way >= 25_000 and rule["hits"] >= 20
