# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real programs that hang or fail: the first finding is the cause, live and after SIGKILL."""

import os
import re

import harness
import pytest
from diagnose.diagnosis import (FABRIC_FAULTS, MPI_FAULTS, await_pending, await_verdict, causes,
                                kill_ranks, pending, start_fault)

SHAPES = [*harness.SHAPES, ("mpich", "rerouted")]


def at(text, source=MPI_FAULTS, after=""):
    """A pattern for the file and line of the first such text after another."""
    whole = (harness.TOP / source).read_text()
    line = whole.count("\n", 0, whole.index(text, whole.index(after))) + 1
    return rf"at {source.split('/')[-1]}:{line}\b"


def in_fabric(text, after=""):
    return at(text, "fabtests/diagnose/fabric_faults.c", after)


def check(report, ids, rank, words):
    first = report["findings"][0]
    assert first["id"] in ids.split() and first["ranks"][:1] == [rank], report["findings"]
    assert re.search(words, first["text"]), first["text"]
    assert not re.search(r"communicator \d", str(report["findings"]))


def check_live_and_killed(job, launcher, ranks, *expected):
    """On a crowded host some ranks may not have got to their calls yet, or may seem stopped for a moment."""
    for _ in range(5):
        live = await_verdict(job, launcher, ranks)
        if any(re.search(expected[-1], first["text"]) for first in live["findings"][:1]):
            break
    check(live, *expected)
    kill_ranks(job)
    check(job.report(), *expected)


SEND, RECEIVE = f"MPI_Send {at('MPI_Send(')}", f"MPI_Recv {at('MPI_Recv(')}"
OTHER_TAG = rf"in {RECEIVE} for tag 42 on MPI_COMM_WORLD from rank 0; rank 0 sent it tag 41 "
# The ids that may come first, the first rank, and a part of the text.
MPI_CASES = {
    "wrong_tag": ("unreceived-messages", 1, rf"{OTHER_TAG}.* in {SEND}.* Check the tags"),
    "old_wrong_tag": ("unreceived-messages", 1, OTHER_TAG),
    "rising_tags": ("unreceived-messages", 1, "for tag 60 .* sent it tag (560|61) "),
    "wrong_tag_then_finalize": ("unreceived-messages", 1, OTHER_TAG),
    "wrong_communicator": ("unreceived-messages", 1, rf"on the communicator from MPI_Comm_dup "
                           rf"{at('MPI_Comm_dup(')}.* The tag agrees and the communicator does not"),
    "wrong_source": ("unreceived-messages", 1, "The tag agrees and the source does not"),
    "truncation": ("error-completion", 1, "4,000 bytes came from rank 0 for a buffer of 1,000"),
    "wrong_collective": ("collective-mismatch", 2,
                         rf"number 2 on MPI_COMM_WORLD: rank 2 called MPI_Bcast {at('MPI_Bcast(')}, "
                         rf"but ranks 0-1, 3 called MPI_Allreduce {at('MPI_Allreduce(')}"),
    "wrong_root": ("collective-mismatch", 3, "rank 3 called .* with root 1, but ranks 0-2 .* root 0"),
    "nonblocking_collective": ("collective-mismatch", 1, "MPI_Iallreduce .* but .* MPI_Ibarrier"),
    "root_skips_reduce": ("collective-mismatch waited-on", 2, "rank 2 (went on to MPI_Fin|has not entered)"),
    "lone_barrier": ("collective-mismatch", 2, "rank 2 called MPI_Barrier .* ranks 0-1, 3 went on to"),
    "skipped_collective": ("waited-on", 2, "(MPI_Finalize|exited).* in MPI_Allreduce .* rank 2 has not"),
    "probe_cycle": ("wait-cycle", 0, f"rank 0 .* in MPI_Probe {at('MPI_Probe(')}.* do not show which"),
    "test_cycle": ("wait-cycle", 0, f"2 ranks .* in MPI_Test .*, on its MPI_Irecv {at('!rank, 1, MPI')}"),
    "early_receive": ("wait-cycle", 0, "2 ranks wait .* for tag 2 .* holds up rank 3"),
    "dropped_token": ("wait-cycle", 2, "Rank 2 has passed its receives once more"),
    "cycle_of_workers": ("wait-cycle", 0, "2 ranks wait for each other"),
    "never_started": ("waited-on", 3, f"never started .* MPI_Send_init {at('MPI_Send_init(')}"),
    "absent_from_fence": ("waited-on", 3, "has been outside MPI.* in MPI_Win_fence .* on the window from"),
    "stopped_target": ("stopped-rank waited-on", 3, "[sS]topped"),
    "lock_kept": ("wait-cycle", 1, f"lock on rank 3 that rank 1 took in MPI_Win_lock {at('MPI_Win_lock(')}"),
    "never_completed": ("wait-cycle", 0, "in MPI_Win_wait .* for rank 0's MPI_Win_complete"),
    "early_exit": ("died-first waited-on", 2, "exited with status 3 first"),
    "crossed_communicators": ("wait-cycle", 0, "which rank 1 has not entered; rank 1 .* ranks 0, 2-3 have not"),
    "reversed_communicator": ("unreceived-messages", 1, "from rank 3; rank 0 sent .* the communicator does not"),
    "wildcard_race": ("unreceived-messages", 1,
                      f"earlier MPI_Recv {at('MPI_Recv(', after='void wildcard_race')} has a wildcard, and took"),
    "wrong_bridge_tag": ("wait-cycle", 0, "leader, rank 2, to answer with tag 7; .* rank 0, to answer with tag 8"),
    "skipped_barrier": ("wait-cycle", 2, "Rank 2 has come to its call once more .* left out the MPI_Barrier"),
    "lock_kept_with_reads": ("wait-cycle", 1, "lock on rank 3 that rank 1 took"),
}


def shapes_for(number):
    """The cases take turns with the shapes. FISCOPE_ALL_SHAPES=1 runs each in all of them."""
    return SHAPES if os.environ.get("FISCOPE_ALL_SHAPES") else [SHAPES[number % len(SHAPES)]]


@pytest.mark.parametrize("fault, placed", [
    pytest.param(fault, shape, id="-".join([fault, *shape]))
    for number, fault in enumerate(MPI_CASES) for shape in shapes_for(number)], indirect=["placed"])
def test_an_mpi_fault(job, fault, placed):
    check_live_and_killed(job, start_fault(job, *placed, fault), 4, *MPI_CASES[fault])


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
@pytest.mark.parametrize("fault, expected", [
    ("wrong_tag", ("unreceived-messages", 1, r"fi_trecv from rank 0 \(tag 42 .* sent it tag 41 ")),
    ("wrong_collective", ("collective-mismatch", 2, "rank 2 called MPI_Bcast"))])
def test_libfabric_alone_feeds_the_graph(job, mpi, fault, expected):
    check_live_and_killed(job, start_fault(job, mpi, "rerouted", fault, FI_PERF_MPI=0), 4, *expected)


@pytest.mark.parametrize("mpi", ["impi"], indirect=True)
def test_a_mismatch_comes_before_the_truncation_that_it_causes(job, mpi):
    fault = "nonblocking_collective"
    check_live_and_killed(job, start_fault(job, mpi, "rerouted", fault), 4, *MPI_CASES[fault])


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_persistent_collective_that_was_never_started(job, mpi):
    check_live_and_killed(job, start_fault(job, mpi, "one-node", "collective_never_started"), 4,
                          "waited-on", 3, "never started the persistent request of its MPI_Barrier_init")


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_collective_between_nodes_is_on_its_own_communicator(job, mpi):
    start_fault(job, mpi, "two-nodes", "lone_barrier")
    state = await_pending(job, lambda state: state["waits"], 4)
    tags = [transfer["mpi"] for rank in state["ranks"] for transfer in rank["latest"] if transfer["mpi"]]
    assert tags and all(tag["communicator"] % 8 == 0 for tag in tags)


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"], indirect=True)
def test_a_crash_has_a_finding_though_the_launcher_kills_the_rest_at_once(job, mpi):
    """On a crowded host a second rank may be between two calls, and the first cannot be told."""
    job.finish(start_fault(job, mpi, "one-node", "segfault"), status=None)
    first = job.report()["findings"][0]
    assert first["id"] == "died-first" and "MPI_Allreduce" in first["text"]
    assert first["ranks"] in ([2], []) and "memory" not in first["text"]


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_counts_that_end_the_job_are_named(job, mpi):
    job.finish(start_fault(job, mpi, "one-node", "transposed_counts"), status=None)
    first = job.report()["findings"][0]
    assert first["id"] == "collective-mismatch"
    assert re.search(f"the counts of MPI_Alltoallv {at('MPI_Alltoallv(')}", first["text"])


@pytest.mark.parametrize("mpi", ["openmpi-5"], indirect=True)
def test_an_old_mismatch_in_a_job_that_has_finished(job, mpi):
    job.finish(start_fault(job, mpi, "one-node", "old_wrong_operation"))
    check(job.report(), "collective-mismatch", 1,
          "number 9 .* rank 1 called MPI_Reduce .* with MPI_MAX, but ranks 0, 2-3 .* with MPI_SUM")


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_a_flood_that_the_job_survives_shows_its_depth(job, mpi):
    job.finish(start_fault(job, mpi, "one-node", "heavier_flood"))
    check(job.report(), "unreceived-messages", 1, "10,000 messages, or more, unreceived at once")


FABRIC_CASES = {
    "counter_wait": ("waited-on", 1, "has not polled.* rank 0's fi_read from rank 1, which a counter "
                                     rf"owes, .* in fi_cntr_wait {in_fabric('fi_cntr_wait(')}"),
    "bad_key": ("stuck-transfer error-completion", 0, "fi_read from rank 1.* key"),
    "counter_error": ("call-failed", 0, "transfer on a counter failed, as it learnt "
                                        rf"{in_fabric('OR_EXIT(fi_cntr_wait(')}.* check the key"),
    "blocking_cycle": ("wait-cycle", 0, rf"in fi_cq_sread {in_fabric('fi_cq_sread(')}"),
    "silent_writer": ("waited-on", 1, "holds up rank 0"),
    "poster_locked_out": ("waited-on", 0, "posted nothing .* after 15 calls of fi_writedata to rank 1, "
                                          "while another of its threads polls"),
    "equal_receives": ("waited-on", 1, r"rank 0's fi_trecv from any source \(tag 0x2\)"),
    "stuck_in_call": ("stuck-in-call", 1, "has not returned from fi_tinject"),
    "dead_peer": ("waited-on", 1, "died.* first.* rank 0's fi_tinject to rank 1 has been refused"),
    "unreachable": ("unreachable-peer", 0, "never answered, and belongs to no recorded process"),
    "connection_refused": ("unreachable-peer", 0, r"fi_connect to 127\.0\.0\.1:\d+ .*ECONNREFUSED"),
    "connection_ignored": ("unreachable-peer", 0, "never answered.* fi_connect"),
    "receive_leak": ("growth", 0, rf"posted receives grew to \d\d\d .*{in_fabric('100 + i')}"),
    "no_descriptors": ("call-failed", 0,
                       rf"fi_cq_open {in_fabric('&another')} .* limit of 64 descriptors"),
    "enable_fails": ("call-failed", 0, "fi_enable .* no completion queue or address vector bound"),
    "registration_fails": ("call-failed", 0, "fi_mr_reg .* The key 0x1 is in use"),
    "leak_then_kill": ("growth", 0, r"registrations grew to [\d,]+ .* none was closed\. One came "
                                    rf"from fi_mr_reg {in_fabric('return fi_mr_reg(')}"),
}


@pytest.mark.parametrize("fault", FABRIC_CASES)
def test_a_libfabric_fault(job, fault):
    process = job.start(FABRIC_FAULTS, fault, libfabric="2.6")
    check_live_and_killed(job, process, 1, *FABRIC_CASES[fault])


@pytest.mark.sanitized
@pytest.mark.parametrize("fault, words", [
    ("locked_memory", "64 B with 4 KiB registered, and may lock 4 KiB"),
    ("queue_too_large", "fi_cq_open .* FI_EINVAL. It asked for a queue of 8,388,608 entries")])
def test_a_limit_of_the_device_is_named(job, fault, words):
    job.run(FABRIC_FAULTS, fault, status=1, LSAN_OPTIONS="detect_leaks=0",
            FI_PROVIDER_PATH=f"{harness.HOOK_DIR}:{harness.program('mock/.libs')}")
    check(job.report(), "call-failed", 0, words)


@pytest.mark.parametrize("scene", ["failures_survived", "pool_then_kill"])
def test_what_a_program_means_to_do_is_no_finding(job, scene):
    job.run(FABRIC_FAULTS, scene, status=None)
    assert causes(job.report()) == []


def test_idle_progress_threads_are_no_hang_and_all_threads_are_shown(job):
    job.start(FABRIC_FAULTS, "idle_agents", libfabric="2.6")

    def has_idled(state):
        return all(rank["latest"] and rank["latest"][-1]["age_ns"] > 2e9 for rank in state["ranks"])

    assert await_pending(job, has_idled, 2)["waits"] == []
    places = {(place["frames"][0]["function"], place["attached"]): place["ranks"]
              for place in pending(job, "--attach")["stacks"]}
    assert places == {("poll_once", False): [0, 1], ("write_then_leave_the_polling", True): [0, 1]}


def test_a_counter_shows_what_it_owes(job):
    job.start(FABRIC_FAULTS, "counter_wait", libfabric="2.6")
    state = await_pending(job, lambda state: state["waits"], 2)
    assert [rank["owed"] for rank in state["ranks"]] == [1, 0]
    assert [(entry["rank"], entry["op"], entry["peer"]) for entry in state["pending"]] == [
        (0, "fi_read", 1)]


@pytest.mark.sanitized
@pytest.mark.parametrize("scene, timed", [("lone_reads_spinning", 20), ("lone_reads_waiting", 20),
                                          ("paired_reads", 0)])
def test_a_transfer_that_is_alone_on_its_counter_is_timed(job, scene, timed):
    job.run(FABRIC_FAULTS, scene, LSAN_OPTIONS="detect_leaks=0")
    times = job.report().op("fi_read")["completion_ns"]
    assert times["samples"] == timed and (not timed or times["p50"] >= 4_900_000)


@pytest.mark.parametrize("mpi", ["mpich", "impi"], indirect=True)
def test_a_flood_that_blocks_the_way(job, mpi):
    """The depth is known a second before the hang is."""
    launcher = start_fault(job, mpi, "rerouted", "flood")
    await_pending(job, lambda state: [wait["kind"] for wait in state["waits"]] ==
                  ["unreceived-messages"], 4)
    check_live_and_killed(job, launcher, 4, "unreceived-messages", 1, r"Rank 0 sent [\d,]+ messages "
                          "that rank 1 has not received, and nothing gets past them")


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_message_that_a_rule_dropped(job, mpi):
    (job.cwd / "rules").write_text("rule lose match op=tsend,tinject,tsenddata,tinjectdata len=48 "
                                   "then drop\n")
    launcher = start_fault(job, mpi, "rerouted", "one_message", "--rules", job.cwd / "rules")
    report = await_verdict(job, launcher, 4)
    check(report, "unreceived-messages", 1, rf"was lost on its way.* in {RECEIVE}.* Beneath it, rank 1's "
                                            r"fi_trecv from rank 0 .*\(lose\)")
    assert {"from": 0, "to": 1} in [{key: row[key] for key in ("from", "to")}
                                    for row in report["unreceived"] if row["bytes"] == 48]


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_ranks_are_grouped_by_stack_and_an_absent_one_is_attached_to(job, mpi):
    await_verdict(job, start_fault(job, mpi, "one-node", "absent_from_fence"), 4)
    state = pending(job, "--attach")
    inside, outside = state["stacks"]
    assert (inside["ranks"], inside["call"], inside["current"]) == ([0, 1, 2], "MPI_Win_fence", True)
    assert (outside["ranks"], outside["call"], outside["attached"]) == ([3], None, True)
    for place, line in ((inside, at("MPI_Win_fence(", after="MPI_Put(")), (outside, at("pause()", after="absent_from_fence"))):
        frame = place["frames"][0]
        assert frame["function"] == "absent_from_fence"
        assert re.fullmatch(line, f"at {frame['file']}:{frame['line']}")
    kill_ranks(job)
    text = job.fiscope("pending", job.dir).stdout
    assert re.search(r"Where the ranks are\n  ranks 0-2 in MPI_Win_fence at .*\n(.*\n)+"
                     r"  rank 3 last in MPI_Win_fence .* s earlier", text), text


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_two_ranks_in_mpi4py_recv_are_a_cycle(job, mpi):
    if job.run("/usr/bin/python3", "-c", "import mpi4py", hook=None, status=None).returncode:
        harness.missing("mpi4py")
    script = "from mpi4py.MPI import COMM_WORLD as world; world.recv(source=1 - world.rank, tag=3)"
    launcher = job.start(*mpi.launcher(2, "rerouted"), "/usr/bin/python3", "-c", script)
    check_live_and_killed(job, launcher, 2, "wait-cycle", 0, r"in MPI_Mprobe .* for tag 3 on MPI_COMM_WORLD")
