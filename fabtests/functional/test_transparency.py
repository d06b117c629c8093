# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A hooked job gets what it gets unhooked, and perf's account of it is exact."""

import re

import pytest
from functional.expected import IMPERSONATIONS, SCENARIOS
from functional.transcripts import CHAIN, FAST, TEST_PLUGINS, play
from harness import LIBFABRICS, TOP, program

MODES = {
    "timed": {"hook": "perf", "FI_PERF_SAMPLE": 1},
    "fast": {"hook": "perf", **FAST},
    "inner": {"hook": "perf", "FI_PERF_SAMPLE": 1, "FI_PERF_INNER": 1},
    "chain": {"hook": CHAIN},
}
# tcp 2.6 leaks by itself under FI_THREAD_COMPLETION.
SANITIZED_BEDS = {("mock", "2.6"), ("tcp", "1.22"), ("shm", "2.6")}
BEDS = [pytest.param(*bed, marks=[pytest.mark.sanitized] * (bed in SANITIZED_BEDS))
        for bed in sorted(set().union(*(scenario.beds for scenario in SCENARIOS.values())))]


def account(report, scenario):
    """The report's figures in the form of the scenario's."""
    return {
        "transfers": {name: {key: op[key] for key in scenario.transfers.get(name, ["count"])}
                      for name, op in report.transfers().items()},
        "errors": {(error["op"], error["name"], error["in"]): error["count"]
                   for error in report["errors"]
                   if error["in"] == "completion" or error["op"] in report.transfers()},
        "unmatched": report["unmatched_completions"],
        "remote": report["remote_completions"],
        "beds": scenario.beds,
    }


def compare(job, provider, scenarios, **options):
    unhooked, complaints = play(job, provider, scenarios, hook=None, **options)
    for mode, settings in MODES.items():
        job.dir = job.cwd / mode
        hooked, err = play(job, provider, scenarios, **settings, **options)
        for name, scenario in scenarios.items():
            where = f"{name} under {mode}"
            assert hooked[name] == unhooked[name], where
            assert err[name] == complaints[name], where
            report = job.report(directory=job.dir / name)
            assert account(report, scenario) == vars(scenario), where
            assert [o for o in report["objects"] if o["opened"] != o["closed"]] == [], where
            assert_only_certain_completions_are_timed(report, name, where, settings)


def assert_only_certain_completions_are_timed(report, name, where, settings):
    for op in report.transfers().values():
        certain = 0 if "multi_receive" in name else op["completed"] - op["untimed"]
        if name.startswith("counters"):
            certain = op["count"]
        # A counter's transfer is timed if no other counter moves first, and that scenario has two.
        fewest = certain if settings.get("FI_PERF_SAMPLE") == 1 and name != "counters" else 0
        assert fewest <= op["completion_ns"]["samples"] <= certain, where


@pytest.mark.parametrize("provider, libfabric", BEDS)
def test_scenarios(job, provider, libfabric):
    chosen = {name: s for name, s in SCENARIOS.items() if (provider, libfabric) in s.beds}
    compare(job, provider, chosen, libfabric=libfabric)


@pytest.mark.sanitized
@pytest.mark.parametrize("provider", IMPERSONATIONS)
def test_providers_known_by_name(job, provider):
    compare(job, provider, dict([IMPERSONATIONS[provider]]), libfabric="2.6", MOCK_NAME=provider)


def test_no_scenario_is_forgotten():
    written = {name for source in (TOP / "fabtests/functional").glob("*.c")
               for name in re.findall(r"^SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)}
    assert written == {*SCENARIOS, *(name for name, _ in IMPERSONATIONS.values()), "arguments"}


def rows_of_the_table():
    return re.findall(r'X\(\w+, "(\w+)"', (TOP / "include/fiscope/ops.h").read_text())


@pytest.mark.sanitized
@pytest.mark.parametrize("mode", MODES)
def test_arguments_and_results_pass_bit_for_bit(job, mode):
    """The scenario makes the comparison, with what the mock received."""
    out, _ = play(job, "mock", ["arguments"], libfabric="2.6", **MODES[mode])
    assert {line.split()[0] for line in out["arguments"]} >= set(rows_of_the_table())


@pytest.mark.sanitized
def test_arguments_take_the_fast_path(job):
    """A sampled hook's post callback runs on the full path alone."""
    out, err = play(job, "mock", ["arguments"], hook="perf;spy", libfabric="2.6", **FAST)
    made = dict(line.split() for line in out["arguments"] if re.fullmatch(r"fi_\w+ \d+", line))
    seen = {words[2]: int(words[3]) for words in map(str.split, err["arguments"]) if "saw" in words}
    fast = [*job.report(directory=job.dir / "arguments").transfers(),
            "fi_cq_read", "fi_cq_readfrom", "fi_cntr_read"]
    assert set(fast) >= set(rows_of_the_table()[:rows_of_the_table().index("fi_cq_read")])
    # The made-up flags of fi_trecvmsg make it a probe, and perf must see each of those.
    assert [name for name in fast if seen.get(name, 0) >= int(made[name])] == ["fi_trecvmsg"]


@pytest.mark.sanitized
@pytest.mark.parametrize("no_wants, missed", [
    (1, set()), (None, {"fi_cq_read", "fi_trecv", "fi_tsend", "completions"})])
def test_a_hook_without_wants_misses_nothing(job, no_wants, missed):
    told = job.traffic(count=20_000, hook="perf;spy", FI_PROVIDER_PATH=TEST_PLUGINS,
                       SPY_HAS_NO_WANTS=no_wants, FI_PERF_SAMPLE=64).stderr
    seen = {name: int(count) for name, count in re.findall(r"spy saw (\w+) (\d+)", told)}
    report = job.report()
    made = {name: report.op(name)["count"] for name in ("fi_cq_read", "fi_trecv", "fi_tsend")}
    assert (made["fi_trecv"], made["fi_tsend"]) == (20_000, 20_000)
    assert {name for name, count in (made | {"completions": 40_000}).items()
            if seen[name] < count} == missed


def test_a_peers_writes_are_counted_on_the_fast_path(job):
    told = job.run("sh", "-c", 'yes "" | head -40 | "$0" writes', program("bench/loop"), hook="perf;spy",
                   libfabric="2.6", FI_PROVIDER_PATH=TEST_PLUGINS).stderr
    report = job.report()
    assert report["remote_completions"] == report.op("fi_writemsg")["count"]
    assert int(re.search(r"spy saw remote (\d+)", told)[1]) < report["remote_completions"]


@pytest.mark.parametrize("libfabric", LIBFABRICS)
@pytest.mark.parametrize("hooks", ["noop;perf", "perf;noop", "perf;noop;spy"])
def test_mixing_with_an_upstream_hook(job, hooks, libfabric):
    names = ["messages", "selective", "cancel", "remote_data", "connect", "busy_close"]
    upstream, _ = play(job, "sockets", names, hook="noop", libfabric=libfabric)
    mixed, _ = play(job, "sockets", names, hook=hooks, libfabric=libfabric)
    assert mixed == upstream
    for name in names:
        assert account(job.report(directory=job.dir / name), SCENARIOS[name]) == vars(SCENARIOS[name])
