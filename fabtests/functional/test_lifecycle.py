# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each hook's ini and fini run once for an object: in FI_HOOK's order, and then in reverse."""

from collections import Counter, defaultdict

import pytest
from functional.transcripts import ROUNDS, play

pytestmark = pytest.mark.sanitized

PARENTS = {
    "fabric": None, "domain": "fabric", "pep": "fabric", "eq": "fabric", "wait": "fabric",
    "ep": "domain", "sep": "domain", "stx_ctx": "domain", "srx_ctx": "domain", "cq": "domain",
    "av": "domain", "mr": "domain", "cntr": "domain", "poll": "domain",
    "tx_ctx": "sep", "rx_ctx": "sep", "alias": "ep", "mc": "ep", "av_set": "av",
}


class Lives:
    """What the test hooks told of each object, by its id."""

    def __init__(self, job, scenario, hook, provider="mock", **options):
        out, err = play(job, provider, [scenario], hook=hook, libfabric="2.6", **options)
        self.transcript, self.err = out[scenario], err[scenario]
        self.events, self.classes, self.parents = defaultdict(list), {}, {}
        for name, event, *rest in map(str.split, self.err):
            if name in ("spy", "mole") and event != "saw":
                self.events[rest[1]].append(f"{name} {event}")
                self.classes[rest[1]], self.parents[rest[1]] = rest[0], rest[2]


def whole_life(first, second):
    return [f"{first} ini", f"{second} ini", f"{second} fini", f"{first} fini"]


@pytest.mark.parametrize("hooks", [("spy", "mole"), ("mole", "spy")])
def test_every_class_in_order(job, hooks):
    lives = Lives(job, "every_class", ";".join(hooks))
    assert {(fclass, lives.classes.get(lives.parents[id]))
            for id, fclass in lives.classes.items()} == set(PARENTS.items())
    assert all(events == whole_life(*hooks) for events in lives.events.values())


@pytest.mark.parametrize("refused", PARENTS)
def test_a_failed_ini_unwinds_and_the_job_runs_on(job, refused):
    unhooked = Lives(job, "every_class", None)
    lives = Lives(job, "every_class", "perf;spy;mole", SPY_REFUSES=f"mole {refused}")
    assert lives.transcript == unhooked.transcript
    assert refused in lives.classes.values()
    for id, events in lives.events.items():
        unwound = ["spy ini", "mole refuses", "spy fini"]
        assert events == (unwound if lives.classes[id] == refused else whole_life("spy", "mole"))
    assert sum(f"the mole hook refused a {refused}" in line for line in lives.err) == 1
    report = job.report(directory=job.dir / "every_class")
    assert report["unmatched_completions"] == (4 * ROUNDS if refused == "ep" else 0)
    assert not any(op["abandoned"] for op in report.transfers().values())


@pytest.mark.parametrize("provider", ["mock", "tcp;ofi_rxm"])
def test_several_fabrics(job, provider):
    lives = Lives(job, "two_fabrics", "spy;mole", provider)
    assert Counter(lives.classes.values()) == {"fabric": 2, "domain": 2, "av": 2, "ep": 4, "cq": 4}
    assert all(events == whole_life("spy", "mole") for events in lives.events.values())


@pytest.mark.parametrize("scenario, fclass, count", [
    ("busy_close", "cq", 2), ("reused_objects", "mr", 1), ("stacked_in_domain", "fabric", 1)])
def test_an_object_has_one_life(job, scenario, fclass, count):
    lives = Lives(job, scenario, "spy;mole")
    assert Counter(lives.classes.values())[fclass] == count
    assert all(events == whole_life("spy", "mole") for events in lives.events.values())


def test_a_hook_named_twice_runs_once(job):
    Lives(job, "two_fabrics", "perf;spy;perf")
    assert job.report(directory=job.dir / "two_fabrics").op("fi_send")["count"] == 3
