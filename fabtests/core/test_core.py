# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Subscriptions, the ticks' schedule, and peers that come and go."""

import ipaddress
import re
import signal
import time

import pytest
from harness import HOOK_DIR, SANITIZED, program

PLUGINS = f"{HOOK_DIR}:{program('core/.libs')}"
TICK_NS = 10_000_000


@pytest.mark.sanitized
@pytest.mark.parametrize("hooks, at_first", [("subscriber", "provider"), ("perf;subscriber", "core")])
def test_a_hook_gets_what_it_wants_and_can_change_its_mind(job, hooks, at_first):
    out = job.traffic("shm", 5000, 24, "tsend,tinject,tsend,send", hook=hooks,
                      FI_PROVIDER_PATH=PLUGINS).stdout
    assert re.findall(r"send=(\w+)", out) == [at_first, "core"]
    assert {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", out)} == {
        "posted": 5000, "bytes": 5000 * 24, "calls": 5000, "other_calls": 0, "completions": 5000}
    if hooks != "subscriber":
        assert [job.report().op("fi_tsend")[key] for key in ("count", "completed")] == [10000, 10000]


@pytest.mark.sanitized
@pytest.mark.parametrize("hooks", ["alternating", "perf;alternating"])
def test_a_transfer_is_told_once_while_wants_change(job, hooks):
    count = 20_000 if SANITIZED else 500_000
    out = job.traffic("shm", count, 8, "tsend", hook=hooks, FI_PROVIDER_PATH=PLUGINS).stdout
    posted, calls = (int(re.search(rf"{way}=(\d+)", out)[1]) for way in ("posted", "calls"))
    assert posted and calls and posted + calls == count


@pytest.mark.sanitized
def test_entries_are_matched_as_a_done_callback_leaves_them(job):
    out = job.traffic("shm", 1000, 8, "tsend", hook="late;perf", FI_PROVIDER_PATH=PLUGINS).stdout
    assert int(re.search(r"given=(\d+)", out)[1]) > 0
    report = job.report()
    assert [report.op(name)["completed"] for name in ("fi_tsend", "fi_trecv")] == [1000, 1000]


def test_processes_tick_together_and_at_no_fixed_stride(job):
    def start():
        process = job.start("stdbuf", "-oL", program("common/traffic"), "shm", 1, 8, "tsend", "hang",
                            hook="perf;subscriber", FI_PROVIDER_PATH=PLUGINS, TICKS=1)
        while process.stdout.readline() != "pending\n":
            assert process.poll() is None
        return process

    processes = [start(), start()]
    time.sleep(2)
    for process in processes:
        process.send_signal(signal.SIGKILL)
    first, second = ({int(at) // TICK_NS: int(at) % TICK_NS
                      for at in re.findall(r"tick=(\d+)\n", process.stdout.read())}
                     for process in processes)
    shared = first.keys() & second.keys()
    # At phases of their own, one pair in ten would be this close. A busy machine delays some.
    together = [period for period in shared if abs(first[period] - second[period]) < TICK_NS // 20]
    assert len(shared) > 20 and len(together) > len(shared) / 4
    assert len({phase * 5 // TICK_NS for phase in first.values()}) == 5


def churn(job, clients, **options):
    return int(job.run(program("core/churn"), clients, **options).stdout) << 10


def test_departed_peers_are_folded_and_totals_stay_exact(job):
    clients, busiest, busy = 30_000, 7, 50
    churn(job, clients)
    report = job.report("--detail")
    inject = report.op("fi_inject")
    assert inject["count"] == 2 * clients + busy
    assert inject["bytes"] == 2 * sum(1 + n % 200 for n in range(clients)) + busy * (1 + busiest)

    named = {}
    for link in report["links"]:
        if found := re.search(r"127(\.\d+){3}", link["address"]):
            client = int(ipaddress.ip_address(found[0])) - int(ipaddress.ip_address("127.1.0.0"))
            named[client] = (link["count"], link["bytes"])
    # An fi_addr_t that was used again must never add to the client that had it before.
    for client, counts in named.items():
        count = 2 + busy * (client == busiest)
        assert counts == (count, count * (1 + client % 200))
    assert busiest in named and 1000 < len(named) < 7000
    departed = [link["count"] for link in report["links"] if link["address"] == "departed peers"]
    assert sum(departed) == 2 * (clients - len(named))


def test_memory_follows_the_peers_that_are_alive(job):
    unhooked, few, many = churn(job, 20_000, hook=None), churn(job, 20_000), churn(job, 200_000)
    assert many - unhooked < 16 << 20 and many - few < 1 << 20
    assert max(path.stat().st_size for path in job.dir.glob("*.fsr")) < 4 << 20
