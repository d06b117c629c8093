# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""perf's quantiles are within 2% of those that the program measured around the mock's delays."""

import json

import pytest
from functional.transcripts import TEST_PLUGINS
from harness import program

QUANTILES = ["p50", "p90", "p99"]


def measure(job, pattern, count, sample, clock="virtual"):
    """Returns pairs of perf's histogram and the truth, by operation and metric."""
    out = job.run(program("functional/delays"), pattern, count, clock, FI_PERF_SAMPLE=sample,
                  FI_PROVIDER_PATH=TEST_PLUGINS, libfabric="2.6",
                  FI_SCOPE_CLOCK="monotonic" if clock == "virtual" else "auto").stdout
    report = job.report()
    for name in ("fi_tsend", "fi_trecv"):
        assert (report.op(name)["count"], report.op(name)["completed"]) == (count, count)
    return {key: (report.op(key.split()[0])[key.split()[1]], truth)
            for key, truth in json.loads(out).items()}


def assert_close(pairs, figures):
    for key, (found, truth) in pairs.items():
        assert {figure: found[figure] for figure in figures} == pytest.approx(
            {figure: truth[figure] for figure in figures}, rel=0.02), key


def samples(pairs):
    return [found["samples"] for found, _ in pairs.values()]


@pytest.mark.sanitized
@pytest.mark.parametrize("pattern", ["wide", "overlapping"])
def test_unsampled(job, pattern):
    pairs = measure(job, pattern, 20_000, 1)
    assert_close(pairs, [*QUANTILES, "p999", "mean", "max"])
    assert set(samples(pairs)) == {20_000}


def test_auto_times_every_call_of_a_short_job(job):
    pairs = measure(job, "wide", 1000, "auto")
    assert_close(pairs, [*QUANTILES, "mean", "max"])
    assert set(samples(pairs)) == {1000}


@pytest.mark.parametrize("sample", ["auto", 64])
def test_sampled(job, sample):
    count = 600_000
    pairs = measure(job, "steps", count, sample)
    assert_close(pairs, QUANTILES)
    assert max(samples(pairs)) < count / 2


@pytest.mark.parametrize("sample, count", [(1, 20_000), (64, 400_000), ("auto", 1_000_000)])
def test_rare_stalls_show_in_the_tail(job, sample, count):
    pairs = measure(job, "stalls", count, sample)
    assert_close(pairs, ["p50", "p90", "p999"])
    latency, _ = pairs["fi_tsend completion_ns"]
    assert latency["p50"] == pytest.approx(110 + 200, rel=0.02)
    assert latency["p999"] == pytest.approx(110 + 200 * 1000, rel=0.02)


@pytest.mark.parametrize("sample", ["auto", 2, 64])
def test_sampling_does_not_alias_with_a_ping_pong(job, sample):
    assert_close(measure(job, "ping-pong", 400_000, sample), QUANTILES)


def test_bursts_that_cross_the_sampling_threshold(job):
    count = 800_000
    pairs = measure(job, "bursty", count, "auto")
    assert_close(pairs, QUANTILES)
    assert max(samples(pairs)) < count / 2


def test_the_real_clock_is_calibrated(job):
    """The program's own readings enclose perf's, so a busy machine delays both alike."""
    assert_close(measure(job, "slow", 200, 1, clock="real"), ["p50"])
