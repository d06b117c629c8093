# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Whom and what the report charges with waiting, in records of jobs whose every time is known."""

import random

from diagnose import mpi_blocks
from diagnose.forge import MS, SECOND
from sampling.mpi_records import CALLS, Call, forge_mpi_job
from sampling.profiling import stragglers
from sampling.test_mpi_views import at, in_turn, uneven
import pytest

pytestmark = pytest.mark.sanitized
RADIATION, DYNAMICS = "app::radiation:7 app::main:3", "app::dynamics:9 app::main:4"


def in_step(ranks, steps, work, line=20, transfer=0.1, **call):
    """Each step ends in a collective. work(rank, step) maps code to milliseconds."""
    calls = [[] for _ in range(ranks)]
    for step in range(steps):
        codes = [work(rank, step) for rank in range(ranks)]
        longest = max(sum(code.values()) for code in codes)
        for own, code in zip(calls, codes):
            outside = sum(code.values())
            own.append(Call(outside, longest - outside + transfer, path=at(line), code=code, comm_size=ranks, **call))
    return calls


def slow_function(late, excess=10):
    return lambda rank, step: {RADIATION: 5 + excess * late(rank, step), DYNAMICS: 15}


def causes(report):
    return [(cause["ranks"], cause["kind"], cause["function"], cause["caused_ns"] / MS) for cause in report["causes"]]


def about(ms, run_ms):
    return pytest.approx(ms, abs=0.02 * run_ms)


def test_the_function_that_differs_is_blamed_and_not_the_one_that_ends_the_step(job):
    forge_mpi_job(job.dir, in_step(4, 120, slow_function(lambda rank, step: rank == 2)))
    report = job.report()
    (cause,), (finding,) = report["causes"], report["findings"]
    assert cause == {
        "rank": 2, "ranks": [2], "kind": "computing", "caused_ns": pytest.approx(1200 * MS, rel=1e-3),
        "share": pytest.approx(10 / 30.1, rel=1e-3), "balancing_ns": pytest.approx(900 * MS, rel=1e-3),
        "function": "radiation", "file": "radiation.c", "line": 7, "sampled": True, "in_turn": False,
        **dict.fromkeys(["after", "before", "waits_in"], "MPI_Allreduce at solve.c:20")}
    assert finding["text"] == (
        "Rank 2 on node spends 1.20 s longer than the others in radiation() at radiation.c:7, and they wait for it in "
        "MPI_Allreduce at solve.c:20 (solve). Balancing this work would save about 900 ms (25%), and removing the "
        "excess about 1.20 s (33%).")


def test_the_ranks_of_a_slow_node_are_one_cause(job):
    forge_mpi_job(job.dir, in_step(8, 120, slow_function(lambda rank, step: rank // 2 == 2)),
                  lambda rank: {"host": f"n{rank // 2}"})
    report = job.report()
    assert causes(report) == [([4, 5], "computing", "radiation", about(1200, 3600))]
    assert report["findings"][0]["text"].startswith("Ranks 4-5 on n2 spend 1.20 s longer")
    assert "load balance 75% (75% between nodes, 100% within them)" in job.fiscope("report", job.dir).stdout


def test_efficiencies_are_pops(job):
    forge_mpi_job(job.dir, uneven(4, [2]), lambda rank: {"host": f"n{rank // 2}"})
    found = job.report()["efficiency"]
    expected = {"parallel": 8.5 / 13.1, "load_balance": 8.5 / 13, "communication": 13 / 13.1,
                "load_balance_between_nodes": 8.5 / 10, "load_balance_within_nodes": 10 / 13}
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def one_long_wait(ms, state="computing"):
    return in_step(2, 1, lambda rank, step: {state: ms * (rank == 0) + 1})


def chain(ranks, slow):
    """Each rank computes, receives from the rank before it and sends to the next."""
    calls = []
    for rank in range(ranks):
        own, wait = 20 if rank == slow else 10, 10 * (rank > slow)
        receive = [Call(own, wait + 0.01, "MPI_Recv", at(11), peer=rank - 1)] * (rank > 0)
        send = [Call(own * (rank == 0), 0.01, "MPI_Send", at(12))] * (rank < ranks - 1)
        calls.append([*receive, *send, Call(0, 10 * (rank < slow) + 0.01 * (rank in (0, ranks - 1)) + 0.01)] * 100)
    return calls


# Rank 0 has more of the first part and rank 1 more of the second, and neither has to wait.
COMPENSATING = [[Call(first, 0.01, "MPI_Send", at(10)), Call(20 - first, 0.01)] * 100 for first in (15, 5)]
# The ranks do the same work before an exchange that takes long, and that they make from different lines.
OWN_LINES = [[Call(10, 5, first, at(10 + rank), sent=1 << 20), Call(0, 5, second, at(20 + rank), sent=1 << 20)] * 100
             for rank, (first, second) in enumerate([("MPI_Send", "MPI_Recv"), ("MPI_Recv", "MPI_Send")])]
# The same work precedes the collective on rank 0, and a receive on rank 1.
DISPLACED = [[Call(20, 0.5)] * 100, [Call(20, 0.4, "MPI_Recv", at(10)), Call(0, 0.1)] * 100]
# Rank 1 is late for the collective, and rank 0 for its message.
TWO_WAYS = [[Call(9, 18.1), Call(4, 0.01, "MPI_Send", at(10))] * 100,
            [Call(27, 0.1), Call(0, 4.01, "MPI_Recv", at(12), peer=0)] * 100]
# The ranks take turns at being late for exchanges that they make from different lines.
TURNS_ON_OWN_LINES = [
    [Call(5, 15, "MPI_Recv", at(10)), Call(0, 0.01, "MPI_Send", at(11)),
     Call(12, 0.01, "MPI_Recv", at(20)), Call(0, 0.01, "MPI_Send", at(21))] * 100,
    [Call(20, 0.01, "MPI_Send", at(12)), Call(0, 0.01, "MPI_Recv", at(13)),
     Call(5, 0.01, "MPI_Send", at(22)), Call(0, 7, "MPI_Recv", at(23))] * 100]


@pytest.mark.parametrize("ranks, expected", [
    (lambda: uneven(2, [1], 0.07, 0.13, 20000), {1: 1200}),
    (lambda: uneven(2, [1], 7, 9.9), {1: 580}),
    (lambda: uneven(4, [2], 20, 21), {}),
    (lambda: uneven(4, [2], steps=20), {}),
    (lambda: in_turn(uneven(4, [1], path=at(10)), uneven(4, [3], path=at(20))), {1: 1200, 3: 1200}),
    (lambda: in_turn(uneven(2, [1], path=at(10)), uneven(2, [0], path=at(20))), {0: 1200, 1: 1200}),
    (lambda: in_turn(uneven(2, [1], steps=100), uneven(2, [0], steps=100)), {0: 600, 1: 600}),
    (lambda: one_long_wait(3000), {0: 3000}),
    (lambda: one_long_wait(600), {}),
    (lambda: chain(5, 0), {0: 1000}),
    (lambda: chain(5, 2), {2: 1000}),
    (lambda: COMPENSATING, {}),
    (lambda: OWN_LINES, {}),
    (lambda: DISPLACED, {}),
    (lambda: TWO_WAYS, {0: 400, 1: 1800}),
    (lambda: TURNS_ON_OWN_LINES, {0: 700, 1: 1500}),
], ids=["short-steps", "in-phase-with-the-slots", "nearly-even", "too-short", "two-of-four-take-turns",
        "both-take-turns", "turns-at-one-site", "once", "once-and-briefly", "chain-from-its-head",
        "chain-from-its-middle", "compensating", "own-lines", "displaced", "two-ways", "turns-on-own-lines"])
@pytest.mark.parametrize("clock_error", [0, 7 * MS])
def test_who_is_a_straggler_and_what_it_costs(job, ranks, expected, clock_error):
    forge_mpi_job(job.dir, ranks(), lambda rank: {"host": f"n{rank}", "clock_error": rank * clock_error})
    report = job.report()
    assert sorted(stragglers(report)) == sorted(expected)
    assert {cause["rank"]: cause["caused_ns"] / MS for cause in report["causes"]
            if cause["rank"] in expected} == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("steps, findings", [(20, ["straggler"]), (70, [])], ids=["a-third", "an-eighth"])
def test_blocking_once_is_a_finding_if_it_takes_much_of_the_run(job, steps, findings):
    loop = in_step(2, steps, lambda rank, step: {"computing": 120}, line=30)
    forge_mpi_job(job.dir, [once + rest for once, rest in zip(one_long_wait(1200, "blocked"), loop)])
    report = job.report()
    assert report.finding_ids() == findings and causes(report) == [([0], "blocked", "solve", about(1200, 3600))]


def test_a_brief_checkpoint_is_no_finding_but_the_verdict_names_it(job):
    forge_mpi_job(job.dir, one_long_wait(800, "blocked"))
    assert job.report()["findings"] == [] and causes(job.report()) == [([0], "blocked", "solve", about(800, 800))]
    assert "most of it to waiting for rank 0 before MPI_Allreduce" in job.fiscope("report", job.dir).stdout


@pytest.mark.parametrize("ranks", [COMPENSATING, OWN_LINES, DISPLACED], ids=["compensating", "own-lines", "displaced"])
def test_an_excess_that_nobody_waits_for_is_no_cause(job, ranks):
    forge_mpi_job(job.dir, ranks)
    assert job.report()["causes"] == []


@pytest.mark.parametrize("ranks, steps", [(2, 200), (4, 240), (16, 240)])
def test_a_late_rank_that_changes_each_step_is_found_with_its_function(job, ranks, steps):
    forge_mpi_job(job.dir, in_step(ranks, steps, slow_function(lambda rank, step: rank == step % ranks)))
    report = job.report()
    assert sum(cause[3] for cause in causes(report)) == about(10 * steps, 30 * steps)
    assert {(cause["function"], cause["in_turn"]) for cause in report["causes"]} == {("radiation", True)}
    assert sorted(rank for cause in report["causes"] for rank in cause["ranks"]) == list(range(ranks))
    assert report.finding_ids() == ["straggler"]


def test_sampled_steps_represent_a_long_run(job):
    late = random.Random(1).choices(range(3), k=5000)
    forge_mpi_job(job.dir, in_step(3, 5000, lambda rank, step: {"computing": 0.5 + 0.3 * (rank == late[step])}))
    assert sum(cause[3] for cause in causes(job.report())) == about(1500, 4500)


def test_one_pause_is_not_multiplied_by_the_sampling(job):
    for step in range(1000, 1008):
        forge_mpi_job(job.dir, in_step(
            2, 2000, lambda rank, now: {"computing": 1 + 100 * ((rank, now) == (1, step))}, transfer=1))
        assert sum(cause[3] for cause in causes(job.report())) == about(100, 4100)


def test_a_few_pauses_do_not_hide_the_function_of_a_load_that_drifts(job):
    forge_mpi_job(job.dir, in_step(2, 250, lambda rank, step: {
        DYNAMICS: 10, RADIATION: (step if rank else 250 - step) / 20, "no-cpu": 90 * (rank == 0 and step % 50 == 24)}))
    assert causes(job.report())[0][1:3] == ("computing", "radiation")


def test_steps_that_are_long_for_all_ranks_are_no_cause(job):
    forge_mpi_job(job.dir, in_step(4, 200, slow_function(lambda rank, step: step % 5 == 0, 40)))
    assert job.report()["causes"] == []


@pytest.mark.parametrize("state, kind, finding, words", [
    ("blocked", "blocked", "straggler", "is blocked for 1.20 s longer than the others between the calls of MPI_Allreduce"),
    ("other-threads", "computing", "straggler", "waiting for its other threads"),
    ("no-cpu", "no-cpu", None, None),
])
def test_a_rank_that_is_off_its_cpu_is_not_computing(job, state, kind, finding, words):
    forge_mpi_job(job.dir, in_step(2, 120, lambda rank, step: {DYNAMICS: 20, state: 10 * rank}))
    report = job.report()
    assert causes(report) == [([1], kind, "solve", about(1200, 3600))] and not report["causes"][0]["sampled"]
    assert report.finding_ids() == [finding] * bool(finding)
    assert not finding or words in report["findings"][0]["text"]


@pytest.mark.parametrize("function_sampling", [0, 3], ids=["sampled", "forbidden"])
def test_computing_with_no_stack_is_in_the_kernel_if_functions_were_sampled(job, function_sampling):
    forge_mpi_job(job.dir, in_step(2, 120, lambda rank, step: {DYNAMICS: 20, "computing": 10 * rank}),
                  lambda rank: {"function_sampling": function_sampling})
    text = job.report()["findings"][0]["text"]
    assert ("in the kernel, between the calls" in text and "system calls" in text) == (not function_sampling)


def test_extra_work_on_crowded_cpus_is_computing(job):
    forge_mpi_job(job.dir, in_step(2, 120, lambda rank, step: dict.fromkeys([RADIATION, "no-cpu"], 10 + 5 * rank)))
    assert causes(job.report()) == [([1], "computing", "radiation", about(1200, 3600))]


@pytest.mark.parametrize("helper", ["libm.so.6::exp:", "app::kernel:2", "libblas.so::daxpy:"])
def test_a_helper_that_all_functions_call_is_looked_through(job, helper):
    forge_mpi_job(job.dir, in_step(
        2, 120, lambda rank, step: {f"{helper} {RADIATION}": 5 + 10 * rank, f"{helper} {DYNAMICS}": 15}))
    assert causes(job.report()) == [([1], "computing", "radiation", about(1200, 3600))]


@pytest.mark.parametrize("in_radiation, in_dynamics, function", [
    ((5, 25), (5, 5), "radiation"), ((12, 27), (4, 9), "kernel"), ((10, 20), (10, 20), "kernel"),
], ids=["one-caller-differs", "all-differ-unevenly", "all-differ-evenly"])
def test_a_helper_is_named_only_if_it_differs_under_all_its_callers(job, in_radiation, in_dynamics, function):
    forge_mpi_job(job.dir, in_step(2, 120, lambda rank, step: {
        f"app::kernel:2 {RADIATION}": in_radiation[rank], f"app::kernel:2 {DYNAMICS}": in_dynamics[rank]}))
    assert causes(job.report()) == [([1], "computing", function, about(2400, 3600))]


def test_a_helper_of_the_slow_function_is_a_part_of_it(job):
    forge_mpi_job(job.dir, in_step(
        2, 200, lambda rank, step: {RADIATION: 5 + 10 * rank, f"app::lookup:2 {RADIATION}": 2 + 4 * rank}))
    assert causes(job.report()) == [([1], "computing", "radiation", about(2800, 4200))]


def test_two_functions_share_an_excess(job):
    forge_mpi_job(job.dir, in_step(2, 200, lambda rank, step: {RADIATION: 2 + 12 * rank, DYNAMICS: 2 + 6 * rank}))
    assert causes(job.report()) == [([1], "computing", "radiation", about(2400, 4400)),
                                    ([1], "computing", "dynamics", about(1200, 4400))]


@pytest.mark.parametrize("reason, remedy", [(1, "FI_PERF_FUNCTIONS=never"), (2, "seccomp"), (3, "perf_event_paranoid")])
def test_without_sampling_the_stretch_is_named_with_what_would_give_more(job, reason, remedy):
    ranks = in_turn(in_step(2, 100, lambda rank, step: {"computing": 1}, line=10, name="MPI_Bcast"),
                    in_step(2, 100, lambda rank, step: {"computing": 10 + 10 * rank}))
    forge_mpi_job(job.dir, ranks, lambda rank: {"function_sampling": reason})
    (finding,) = job.report()["findings"]
    assert "between MPI_Bcast at solve.c:10 (solve) and MPI_Allreduce at solve.c:20 (solve)" in finding["text"]
    assert remedy in finding["text"]


# One rank computes while the other waits for the token.
TOKEN = [[Call(10, 0.01, "MPI_Send", at(10)), Call(0, 10, "MPI_Recv", at(11), peer=1)] * 100,
         [Call(0, 10, "MPI_Recv", at(12), peer=0), Call(10, 0.01, "MPI_Send", at(13))] * 100]


@pytest.mark.parametrize("ranks, saves, limit, verdict", [
    (in_step(4, 200, lambda rank, step: {"computing": 6 + rank}, transfer=4), 800, "latency", "about 800 ms; latency"),
    (in_step(4, 200, lambda rank, step: {"computing": 6}, transfer=4, sent=1 << 20), 800, "bandwidth",
     "40% of the run goes to communication, most of it to moving messages"),
    (TOKEN, 2, "latency", "50% of the run goes to communication and waiting, and no one cause was found"),
], ids=["small-messages", "large-messages", "serial"])
def test_the_bounds_hold_what_a_perfect_network_would_save(job, ranks, saves, limit, verdict):
    forge_mpi_job(job.dir, ranks, lambda rank: {"host": f"n{rank}", "clock_error": rank * 5 * MS})
    found = job.report()["efficiency"]
    assert found["network_min_ns"] - MS <= saves * MS <= found["network_max_ns"] + MS
    assert found["network_limit"] == limit
    text = job.fiscope("report", job.dir).stdout
    assert verdict in text and "or lost time" not in text


def test_ranks_that_work_in_turn_are_found_on_one_clock(job):
    forge_mpi_job(job.dir, [[call._replace(code={RADIATION: call.outside}) for call in calls] for calls in TOKEN])
    (finding,) = job.report()["findings"]
    assert "Ranks 0-1 on node work one after another, mostly in radiation() at radiation.c:7," in finding["text"]
    assert causes(job.report()) == [([0, 1], "computing", "radiation", about(1000, 2000))]


def test_a_function_that_makes_each_rank_late_is_told_apart_by_its_call(job):
    forge_mpi_job(job.dir, in_turn(*(in_step(2, 100, lambda rank, step: {RADIATION: 10 * (rank == late)}, line=20 + late)
                                     for late in (0, 1))))
    (finding,) = job.report()["findings"]
    assert all(f"radiation.c:7 before MPI_Allreduce at solve.c:{line}," in finding["text"] for line in (20, 21))
    assert finding["next_step"] == "Balancing this work would save about 1 s (50%)."


def test_an_open_collective_is_given_as_another_reason(job):
    post, rest = Call(0, 0, "MPI_Ibcast", at(10)), {DYNAMICS: 10}
    forge_mpi_job(job.dir, [[post, Call(10, 0.1, "MPI_Wait", at(11), code=rest), Call(0, 10)] * 100,
                            [post, Call(0, 10.1, "MPI_Wait", at(11)), Call(8, 2, code={RADIATION: 8})] * 100])
    assert "try calling MPI_Test there" in job.report()["findings"][0]["text"]


@pytest.mark.parametrize("skew, has_reasons", [(MS // 100, True), (3 * MS, False)])
def test_a_wait_has_no_reason_from_clocks_that_disagree(job, skew, has_reasons):
    barrier = mpi_blocks.COLLECTIVE(signature=mpi_blocks.SIGNATURE(call=CALLS["MPI_Barrier"]), began=1, ended=2)
    world = mpi_blocks.COMM(id=1, key=1, size=2, collectives=1, latest=barrier * 2)
    forge_mpi_job(job.dir, uneven(2, [1]),
                  lambda rank: {"host": f"n{rank}", "clock_error": rank * skew, "more_blocks": [world]})
    report = job.report()
    assert report["sites"][0]["waited_for"] == (1 if has_reasons else None) and stragglers(report) == [1]
    assert ("clocks differ by up to 3 ms" in job.fiscope("report", job.dir).stdout) != has_reasons


def binding(cpus, busy_cpus):
    return mpi_blocks.BINDING(span_ns=SECOND, cpu_ns=int(busy_cpus * SECOND),
                              cpus=sum(1 << cpu for cpu in cpus).to_bytes(128, "little"))


@pytest.mark.parametrize("bindings, words", [
    ([binding([3], 0.5)] * 2, "Its binding is CPU 3, which ranks 0-1 share."),
    ([binding([0, 1], 2), binding([2, 3], 2)], "It has about 4 busy threads, and its binding is CPUs 0-1."),
    ([binding([0, 1, 2, 70], 0.5)] * 2, "Its binding is CPUs 0-2,70, which the job's own ranks do not overfill."),
], ids=["ranks", "threads", "other-work"])
def test_a_starved_rank_is_told_what_shares_its_cpus(job, bindings, words):
    forge_mpi_job(job.dir, uneven(2, [], steps=400),
                  lambda rank: {"main_runs": 0.5, "main_waits": 0.5, "more_blocks": [bindings[rank]]})
    (finding,) = job.report().starved
    assert words in finding["text"]


def test_the_verdict_of_a_short_run_says_that_it_lacked_cpus(job):
    forge_mpi_job(job.dir, uneven(2, [], steps=200), lambda rank: {"main_runs": 0.5, "main_waits": 0.5})
    text = job.fiscope("report", job.dir).stdout
    assert "The ranks lacked a CPU for 50% of the run" in text and "or lost time" not in text


@pytest.mark.parametrize("main_waits, count", [(0.15, 1), (0.01, 0)], ids=["a-team", "one-worker"])
def test_threads_that_sleep_in_turn_on_one_core_are_found(job, main_waits, count):
    forge_mpi_job(job.dir, uneven(2, [], steps=400), lambda rank: {
        "main_runs": 0.25, "main_waits": main_waits, "more_blocks": [binding([rank], 1)]})
    assert ["4 busy threads, and its binding is CPU " in found["text"] for found in job.report().starved] == [True] * count


@pytest.mark.parametrize("busy_cpus, has_workers", [(1, False), (4, True)])
def test_a_late_rank_with_workers_is_told_that_they_are_not_sampled(job, busy_cpus, has_workers):
    forge_mpi_job(job.dir, in_step(2, 120, slow_function(lambda rank, step: rank)),
                  lambda rank: {"more_blocks": [binding(range(4 * rank, 4 * rank + 4), busy_cpus)]})
    assert ("other threads, which are not sampled" in job.report()["findings"][0]["text"]) == has_workers


def test_a_template_too_deep_to_unwind_is_one_cause(job):
    deep = [f"app::include/c++/{inner}:2 app::include/c++/sort:3" for inner in ("partition", "less", "swap")]
    forge_mpi_job(job.dir, in_step(2, 120, lambda rank, step: {DYNAMICS: 10} | dict.fromkeys(deep, 5 * rank)))
    assert causes(job.report()) == [([1], "computing", "include/c++/sort", about(1800, 3000))]


def test_waiting_for_a_cpu_is_not_sure_to_be_the_networks_time(job):
    forge_mpi_job(job.dir, in_step(2, 200, lambda rank, step: {"computing": 2}, transfer=8),
                  lambda rank: {"main_runs": 0.5, "main_waits": 0.5})
    found = job.report()["efficiency"]
    assert [found[f"network_{bound}_ns"] / MS for bound in ("min", "max")] == pytest.approx([0, 1600], abs=1)
