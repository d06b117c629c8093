# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope diff lists what changed and nothing else."""

import json
import random
import re

from diagnose.forge import Record
import pytest
from sampling.mpi_records import Call, forge_mpi_job

pytestmark = pytest.mark.sanitized
STEPS = 240


def run_of(compute=5, reduce=3, halo=1.5, output=0.5, ranks=2, pace=lambda step: 1):
    """A step takes 10 ms by default, and pace stretches all of it."""
    return [[Call(before * pace(step), inside * pace(step), name, f"app::{function}:9 app::main:5")
             for step in range(STEPS)
             for before, inside, name, function in [(compute, reduce, "MPI_Allreduce", "solve"),
                                                    (0, halo, "MPI_Sendrecv", "halo"),
                                                    (0, output, "MPI_Gather", "output")]]] * ranks


def diff(job, before, after, *options, status=0):
    forge_mpi_job(job.cwd / "before", before)
    forge_mpi_job(job.cwd / "after", after)
    return job.fiscope("diff", *options, "before", "after", status=status).stdout


def listed(text):
    return re.findall(r"(?m)^  (run|communicating|not communicating|waiting|MPI_\w+) .* [+-][\d.]+ m?s$", text)


@pytest.mark.parametrize("after, rows", [
    ({}, []),
    ({"pace": lambda step: 1.09}, []),
    ({"compute": 5.2, "reduce": 3.5, "halo": 1.7}, []),
    ({"pace": lambda step: 1.3}, ["run", "communicating", "not communicating"]),
    ({"reduce": 8, "halo": 4}, ["run", "communicating", "MPI_Allreduce", "MPI_Sendrecv"]),
    ({"compute": 2}, ["run", "not communicating"]),
    ({"output": 0.01}, ["run", "MPI_Gather"]),
    ({"pace": lambda step: 1 + 100 * (step == 50)}, ["run", "communicating", "not communicating", "MPI_Allreduce"]),
], ids=["equal", "a-slower-host", "a-busier-network", "all-much-slower", "a-slower-link", "a-faster-kernel",
        "one-small-site-cured", "one-long-stall"])
def test_which_times_are_listed(job, after, rows):
    text = diff(job, run_of(), run_of(**after))
    assert listed(text) == rows
    assert ("Nothing else stands out" in text) == (not rows)


def test_a_difference_that_is_not_listed_is_still_stated_and_judged(job):
    runs = run_of(), run_of(pace=lambda step: 1.09)
    assert "216 ms (9%) longer" in diff(job, *runs)
    assert "MPI_Allreduce" in listed(diff(job, *runs, "--detail"))
    assert "REGRESSION" in diff(job, *runs, "--metric", "run-time", "--threshold", 5, status=1)


@pytest.mark.parametrize("options", [[], ["--detail"]], ids=["brief", "detail"])
@pytest.mark.parametrize("after, times, doubt", [
    ({}, "2.40 s after.", None),
    ({"pace": lambda step: 1.005}, "2.41 s after: 12 ms (0.5%) longer.", "within the error"),
    ({"pace": lambda step: 1.12 + (0.5, -0.5)[step // 20 % 2]}, "2.69 s after: 288 ms (12%) longer.", "speed can vary"),
    ({"pace": lambda step: 1.08 + (0.5, -0.5)[step // 20 % 2]}, "2.59 s after: 192 ms (8%) longer.", "within the error"),
    ({"pace": lambda step: 1.09}, "2.62 s after: 216 ms (9%) longer.", "speed can vary"),
    ({"output": 0.01, "pace": lambda step: 1.14}, "2.60 s after: 202 ms (8%) longer.", "speed can vary"),
    ({"output": 1.4}, "2.62 s after: 216 ms (9%) longer.", None),
    ({"pace": lambda step: 0.7}, "1.68 s after: 720 ms (30%) shorter.", None),
], ids=["equal", "noise", "irregular-and-slower", "irregular", "evenly-slower", "slower-beside-a-cure", "one-site-slower",
        "much-faster"])
def test_both_run_times_come_first_with_the_doubt_that_is_due(job, after, times, doubt, options):
    lines = diff(job, run_of(), run_of(**after), *options).splitlines()
    assert lines[2] == f"Without start-up, the run took 2.40 s before and {times}"
    assert re.findall("within the error|speed can vary", lines[3]) == [doubt] * bool(doubt)


@pytest.mark.parametrize("cpu_wait, ending", [(0.1, "312 ms more."), (0.2, "624 ms more, which may explain most of that.")])
def test_a_longer_wait_for_a_cpu_is_set_beside_the_run_time(job, cpu_wait, ending):
    forge_mpi_job(job.cwd / "before", run_of())
    forge_mpi_job(job.cwd / "after", run_of(pace=lambda step: 1.3), lambda rank: {"main_runs": 1 - cpu_wait, "main_waits": cpu_wait})
    assert job.fiscope("diff", "before", "after").stdout.splitlines()[3] == f"A rank was kept from a CPU for {ending}"


def test_irregular_runs_widen_the_error_up_to_a_limit(job):
    def run_time(jitter, mean):
        chance = random.Random(1)
        paces = [chance.uniform(-jitter, jitter) for _ in range(STEPS // 20)]
        after = run_of(pace=lambda step: mean + paces[step // 20] - sum(paces) / len(paces))
        return json.loads(diff(job, run_of(), after, "--json"))["times"][0]

    assert [run_time(*case)["significant"] for case in [(0, 1.07), (0.3, 1.07), (0.9, 1.15)]] == [True, False, True]


@pytest.mark.parametrize("is_reversed", [False, True])
def test_runs_of_different_sizes_give_speed_up_and_efficiency(job, is_reversed):
    runs = [run_of(compute=20), run_of(ranks=8)][::-1 if is_reversed else 1]
    assert json.loads(diff(job, *runs, "--json"))["scaling"] == pytest.approx(
        {"from_ranks": 2, "to_ranks": 8, "speedup": 2.5, "efficiency": 0.625})
    text = diff(job, *runs)
    assert "From 2 to 8 ranks, the speed-up is 2.50 and the efficiency 62%." in text and "If the problem" not in text


def test_a_larger_run_that_is_no_faster_may_be_weak_scaling(job):
    assert "If the problem grew with the ranks, the efficiency is 80%." in diff(job, run_of(), run_of(reduce=5.5, ranks=8))


def test_without_times_the_weightiest_latencies_are_listed(job):
    for name, factor in ("before", 1), ("after", 3):
        record = Record(0, 1)
        for power in range(8):
            record.transfers(0, 100 << power, 8 << power).latencies(1000 * factor, 100 << power, 8 << power)
        record.save(job.cwd / name)
    text = job.fiscope("diff", "before", "after").stdout
    assert re.findall(r"fi_tsend +(\d+ \w+) +completion-p50", text) == ["1 KiB", "512 B", "256 B"]
    assert "and 5 more" in text and "p99" not in text
    assert job.fiscope("diff", "--detail", "before", "after").stdout.count("completion-p") == 12


def test_a_steady_change_in_a_run_of_few_steps_is_not_taken_for_variation(job):
    before, after = ([[Call(ms, 1)] * 7] * 2 for ms in (300, 321))
    assert "REGRESSION" in diff(job, before, after, "--metric", "run-time", "--threshold", 5, status=1)


def test_a_gate_on_errors_alone_passes_without_any(job):
    diff(job, run_of(), run_of(), "--threshold", 0, "--metric", "errors", "--metric", "errors")


def test_without_times_errors_and_counts_come_before_latencies(job):
    for name, factor in ("before", 1), ("after", 3):
        record = Record(0, 1).transfers(0, 100 * factor, errors=factor).errors(0, 5, factor)
        for size in 8, 64, 512:
            record.latencies(1000 * factor, size=size)
        record.save(job.cwd / name)
    assert re.findall(r"(?m)^  fi_tsend +(\S+)", job.fiscope("diff", "before", "after").stdout) == ["errors", "count", "bytes"]
