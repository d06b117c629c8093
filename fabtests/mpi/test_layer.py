# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the MPI layer records, under each real MPI, and that it leaves the job as it was."""

import json
import os
import resource
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import FISCOPE, PREFIX, TOP, Mpi, conda, need_program, program

HERE = Path(__file__).parent
HAZARDS = "fabtests/mpi/hazards.c"
PROCESS_STATE = "fabtests/mpi/process_state.c"
LOADED_IN_INIT, LACKS_CALLERS, UNBALANCED, ONE_SIDED = 1, 1, 2, -4
TURNED_OFF, UNKNOWN = 1, 3
FREED_COMMS_KEPT = 128
every_mpi = pytest.mark.parametrize("name", ["openmpi", "openmpi-5", "mpich", "impi"])
each_family = pytest.mark.parametrize("name", ["openmpi", "mpich"])


class Facts(defaultdict):
    """The blocks of a job's records, by type."""

    def __init__(self, job):
        super().__init__(list)
        for line in job.run(program("mpi/facts"), job.dir, hook=None).stdout.splitlines():
            block = json.loads(line)
            self[block["block"]].append(block)

    def total(self, call, member="count"):
        return sum(site[member] for site in self["site"] if site["call"] == call)

    def counts(self, call):
        return sorted(site["count"] for site in self["site"] if site["call"] == call and site["count"])


def record(job, *command, **options):
    return job.fiscope("run", "--no-report", "-o", job.dir, *command, **options)


def build(job, compiler, output, *arguments):
    subprocess.run([compiler, "-O2", "-g", "-o", job.cwd / output, *arguments], check=True, cwd=job.cwd,
                   env=os.environ | {"MPICH_CC": "gcc", "OMPI_CC": "gcc"})
    return job.cwd / output


def hazard(job, name, case, source=HAZARDS):
    """Runs a case unhooked and recorded, which must print the same."""
    mpi = Mpi(name)
    command = [*mpi.launcher(1), mpi.compile(source, "-pthread"), case]
    unhooked = job.run(*command, hook=None).stdout
    assert record(job, *command).stdout == unhooked
    return Facts(job)


def assert_as_expected(job):
    facts = Facts(job)
    expected, recorded = defaultdict(Counter), defaultdict(Counter)
    for path in job.cwd.glob("expected.*"):
        for rank, call, sent, received in map(str.split, path.read_text().splitlines()):
            expected[int(rank), call].update(count=1, sent_bytes=int(sent), received_bytes=int(received))
    for site in facts["site"]:
        if site["call"] not in ("MPI_Init", "MPI_Finalize"):
            recorded[site["process"], site["call"]].update(
                {key: site[key] for key in ("count", "sent_bytes", "received_bytes")})
    assert len(expected) > 150 and recorded == expected

    keys = {(comm["process"], comm["id"]): comm["key"] for comm in facts["comm"]}
    sent, received = Counter(), Counter()
    for channel in facts["channel"]:
        own, peer, tag = channel["process"], channel["peer"], channel["tag"]
        key = keys[own, channel["comm"]]
        assert 0 <= peer < 3 and not channel["lock"]
        if tag == ONE_SIDED and channel["sent"]:
            assert (peer, channel["sent_bytes"], channel["received_bytes"]) == ((own + 1) % 3, 56, 24)
        elif tag != ONE_SIDED:
            sent[key, own, peer, tag] = (channel["sent"], channel["sent_bytes"])
            received[key, peer, own, tag] = (channel["received"], channel["received_bytes"])
    assert len(sent) > 20 and ({key: value for key, value in sent.items() if value[0]} ==
                               {key: value for key, value in received.items() if value[0]})

    members = defaultdict(list)
    for comm in facts["comm"]:
        members[comm["key"]].append(comm)
    for comms in members.values():
        assert len(comms) == comms[0]["size"] + comms[0]["remote_size"]
        assert len({(comm["collectives"], comm["digest"], comm["name"]) for comm in comms}) == 1
    assert "reversed" in {comm["name"] for comm in facts["comm"]}
    assert not any(comm["flags"] & UNBALANCED for comm in facts["comm"])
    assert facts["request"] and not any(request["state"] for request in facts["request"])
    return facts


@every_mpi
def test_every_kind_of_call_is_counted_exactly(job, name):
    mpi = Mpi(name)
    flags = ["-DLARGE_COUNTS"] if name in ("mpich", "impi") else []
    record(job, *mpi.launcher(3), mpi.compile("fabtests/mpi/every_call.c", *flags))
    library = {"openmpi": "Open MPI v4", "openmpi-5": "Open MPI v5", "mpich": "MPICH 5", "impi": "Intel"}[name]
    assert all(layer["library"].startswith(library) for layer in assert_as_expected(job)["layer"])


@each_family
def test_the_sums_of_counts_cancel_exactly_where_the_counts_agree(job, name):
    mpi = Mpi(name)
    record(job, *mpi.launcher(3), mpi.compile("fabtests/mpi/counts.c"))
    sums = defaultdict(list)
    for call in Facts(job)["collective"]:
        if call["counts_sum"]:
            sums[call["call"].removeprefix("MPI_")].append(call["counts_sum"] - 1)
    assert {call: (len(own), sum(own) % 2**32 == 0) for call, own in sums.items()} == {
        call: (3, not call.startswith("I")) for call in (
            "Gatherv", "Scatterv", "Allgatherv", "Alltoallv", "Alltoallw", "Reduce_scatter", "Igatherv", "Iscatterv")}
    assert "collective-mismatch" not in [finding["id"] for finding in job.report()["findings"]]


def test_the_standard_abi(job):
    prefix = conda("mpich")
    binary = build(job, prefix / "bin/mpicc_abi", "abi", "-DLARGE_COUNTS", HERE / "every_call.c",
                   f"-Wl,-rpath,{prefix}/lib")
    assert "libmpi_abi" in subprocess.check_output(["readelf", "-d", binary], text=True)
    record(job, *Mpi("mpich").launcher(3), binary)
    assert_as_expected(job)


@pytest.mark.parametrize("name, shape", [("mpich", "one-node"), ("impi", "one-node"), ("mpich", "rerouted")])
def test_the_hook_alone_turns_the_layer_on(job, name, shape):
    mpi = Mpi(name)
    job.run(*mpi.launcher(3, shape), mpi.compile("fabtests/mpi/every_call.c", "-DLARGE_COUNTS"))
    facts = assert_as_expected(job)
    assert [layer["flags"] for layer in facts["layer"]] == [LOADED_IN_INIT] * 3
    # Only what leaves the node costs a site anything in libfabric.
    in_fabric = (facts.total("MPI_Bsend", "transfers"), facts.total("MPI_Bsend", "bytes"))
    assert in_fabric == ((6, 3 * 53) if shape == "rerouted" else (0, 0))


@every_mpi
def test_each_fortran_binding_has_its_own_sites(job, name):
    """Only Debian's modules were made by the gfortran that is here, so the others have mpif.h alone."""
    mpi, rounds = Mpi(name), [2, 3, 4] if name == "openmpi" else [2]
    libraries, headers = mpi.bin.parent / "lib", conda(name.replace("impi", "mpich")) if name != "openmpi" else None
    compiler, *options = [need_program("mpifort"), "-DMODULES"] if name == "openmpi" else [
        need_program("gfortran"), f"-I{headers}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}",
        "-lmpi_mpifh" if name == "openmpi-5" else "-lmpifort", "-lmpi"]
    record(job, *mpi.launcher(1), build(job, compiler, "bindings", "-ffree-line-length-none", "-O0", "-w",
                                        "-fallow-argument-mismatch", HERE / "bindings.F90", *options))
    facts = Facts(job)
    assert facts.total("MPI_Send", "sent_bytes") == facts.total("MPI_Irecv", "received_bytes") == sum(rounds) * 32
    assert facts.counts("MPI_Allreduce") == [1] * len(rounds) + rounds


def test_an_mpi_that_python_loads_later(job):
    script = "from mpi4py import MPI\nfor _ in range(5): MPI.COMM_WORLD.Bcast(bytearray(10))"
    record(job, *Mpi("openmpi").launcher(2), "/usr/bin/python3", "-c", script)
    facts = Facts(job)
    assert facts.total("MPI_Bcast", "sent_bytes") == 100 and facts.total("MPI_Init_thread") == 2


@pytest.mark.parametrize("name", ["openmpi-5", "mpich"])
def test_sessions_without_a_world(job, name):
    mpi = Mpi(name)
    record(job, *mpi.launcher(2), mpi.compile("fabtests/mpi/sessions.c"))
    assert Facts(job).total("MPI_Allreduce", "sent_bytes") == 8


@every_mpi
def test_errors_reach_their_handlers_as_before(job, name):
    facts = hazard(job, name, "errors")
    assert facts.total("MPI_Send", "errors") == 5
    assert [(channel["tag"], channel["sent"]) for channel in facts["channel"] if channel["sent"]] == [(1, 1), (2, 1)]
    assert [(error["call"], error["bytes"]) for error in facts["error"] if error["is_truncation"]] == (
        [("MPI_Irecv", 8)] if name != "openmpi-5" else [])  # Its MPI_Waitall reports none.


@each_family
def test_counting_goes_on_after_a_jump_out_of_a_call(job, name):
    facts = hazard(job, name, "jumps")
    assert facts.counts("MPI_Send") == [10, 10] and facts.counts("MPI_Wait") == [10]
    assert [(channel["sent"], channel["received"]) for channel in facts["channel"]] == [(10, 10)]


def test_an_exception_passes_through_a_wrapper(job):
    binary = build(job, need_program("mpicxx"), "throws", "-DOMPI_SKIP_MPICXX", HERE / "throws.cc")
    assert record(job, *Mpi("openmpi").launcher(1), binary).stdout == "caught\n" * 3
    facts = Facts(job)
    assert facts.total("MPI_Barrier") == facts.total("MPI_Send", "errors") == 3


@each_family
def test_threads_are_counted_exactly(job, name):
    facts = hazard(job, name, "threads")
    assert facts.total("MPI_Wait") == 50_000 and len(facts["thread"]) <= 5
    assert [(channel["sent"], channel["received"]) for channel in facts["channel"]] == [(12_500, 12_500)] * 4
    assert not any(request["state"] for request in facts["request"])
    (layer,), times = facts["layer"], [thread["ns"] for thread in facts["thread"]]
    assert max(times) * 0.99 <= layer["inside_ns"] <= min(sum(times), layer["finalize_began"] - layer["init_ended"])


@pytest.mark.parametrize("case", ["forks", "coroutine"])
def test_a_child_is_no_rank_and_a_coroutine_is_not_unwound(job, case):
    facts = hazard(job, "mpich", case)
    assert len(facts["layer"]) == 1 and facts.total("MPI_Wait") == 2 and not facts.total("MPI_Iprobe")


def test_a_sampled_module_may_be_unloaded_by_another_thread(job):
    build(job, "mpicc", "plugin.so", "-shared", "-fPIC", "-DPLUGIN", TOP / PROCESS_STATE)
    assert hazard(job, "openmpi", "unloads", PROCESS_STATE).total("MPI_Barrier") == 10


def test_errno_is_kept_when_the_layers_own_calls_fail(job):
    assert hazard(job, "openmpi", "keeps_errno", PROCESS_STATE).total("MPI_Sendrecv_replace") == 900


def test_the_layer_raises_no_floating_point_exception(job):
    assert hazard(job, "openmpi", "floating_point", PROCESS_STATE).total("MPI_Barrier") == 12


@pytest.mark.parametrize("limit", ["8192", "unlimited"])
def test_the_layer_uses_little_of_a_coroutines_stack(job, limit):
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the stack has a hard limit")
    mpi = Mpi("openmpi")
    command = [*mpi.launcher(1), "sh", "-c", f'ulimit -s {limit} && LD_BIND_NOW=1 exec "$0" small_stack',
               mpi.compile(PROCESS_STATE, "-pthread")]
    assert int(record(job, *command).stdout) - int(job.run(*command, hook=None).stdout) < 4096
    assert sum(site["count"] for site in Facts(job)["site"] if site["flags"] & LACKS_CALLERS) == 12


def test_coroutines_may_take_turns_within_calls(job):
    """The calls on the lower stack pass for nested ones, so the counts are not whole."""
    facts = hazard(job, "openmpi", "interleaved", PROCESS_STATE)
    assert facts.total("MPI_Send") == facts.total("MPI_Send", "errors") >= 5
    assert not facts.total("MPI_Sendrecv", "errors")


def test_a_thread_may_get_a_handle_that_another_is_still_freeing(job):
    facts = hazard(job, "mpich", "reused_handles", PROCESS_STATE)
    assert facts.total("MPI_Comm_dup") == facts.total("MPI_Comm_free") == 20_300
    # A communicator that was dropped by mistake would have got a second id.
    assert max(comm["id"] for comm in facts["comm"]) == 20_300 + len(["MPI_COMM_WORLD", "MPI_COMM_SELF"])
    assert len(facts["comm"]) > FREED_COMMS_KEPT


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-Wl,-z,relro,-z,now"], ["-fno-plt"], ["-fno-pie", "-no-pie"]],
                         ids=lambda flags: flags[0])
@pytest.mark.parametrize("name, shape", [("openmpi", "one-node"), ("mpich", "rerouted")])
def test_every_way_to_reach_a_function_is_counted(job, name, shape, flags):
    mpi = Mpi(name)
    common = [TOP / HAZARDS, f"-Wl,-rpath,{mpi.bin.parent}/lib"]
    build(job, mpi.bin / "mpicc", "plugin.so", "-shared", "-fPIC", "-Wl,-z,now", *common)
    command = [*mpi.launcher(1, shape), build(job, mpi.bin / "mpicc", "main", *flags, *common), "indirect"]
    assert (job.run(*command) if shape == "rerouted" else record(job, *command)).stdout == "0\n"
    assert Facts(job).counts("MPI_Barrier") == [1] * 5


@each_family
def test_only_the_outermost_call_counts(job, name):
    facts = hazard(job, name, "callbacks")
    assert (facts.total("MPI_Comm_free"), facts.total("MPI_Barrier"), facts.total("MPI_Send")) == (3, 0, 3)


def test_communicators_and_tags_that_come_and_go_take_bounded_room(job):
    facts = hazard(job, "mpich", "churn")
    channels = [channel for channel in facts["channel"] if channel["peer"] == 0]
    assert [sum(channel[key] for channel in channels) for key in ("sent", "received")] == [40_000] * 2
    assert facts["layer"][0]["used"] < 400_000


def test_paths_that_share_a_call_are_told_apart(job):
    assert hazard(job, "openmpi", "paths").counts("MPI_Barrier") == list(range(1, 17))


def test_a_long_call_keeps_its_callers_when_there_is_no_room_for_others(job):
    facts = hazard(job, "openmpi", "too_many_paths")
    assert facts.total("MPI_Barrier") == 1 << 15 and len(facts["site"]) < 9000
    assert any(site["flags"] & LACKS_CALLERS and site["count"] for site in facts["site"])
    (wait,) = [site for site in facts["site"] if site["call"] == "MPI_Recv" and site["count"]]
    assert not wait["flags"] and wait["depth"] > 8 and wait["ns"] > 100e6


@pytest.mark.parametrize("given", ["in the environment", "to the launcher", "to env"])
def test_the_users_own_pmpi_tool_sees_what_it_saw_before(job, given):
    mpi = Mpi("openmpi")
    tool = build(job, "mpicc", "tool.so", "-shared", "-fPIC", HERE / "tool.c")
    words = {"to the launcher": ["-x", f"LD_PRELOAD={tool}"], "to env": ["env", f"LD_PRELOAD={tool}"]}
    result = record(job, *mpi.launcher(1), *words.get(given, []), mpi.compile(HAZARDS, "-pthread"), "jumps",
                    LD_PRELOAD=None if given in words else tool)
    assert result.stdout == "hazards ignores the status\n" * 10
    assert Facts(job).total("MPI_Irecv", "received_bytes") == 40


def test_a_program_built_with_asan_behind_a_script(job):
    binary = build(job, "mpicc", "asan", "-fsanitize=address", TOP / HAZARDS)
    record(job, *Mpi("openmpi").launcher(1), "sh", "-c", f"ASAN_OPTIONS=detect_leaks=0 {binary} paths; true",
           ASAN_OPTIONS=None)
    assert Facts(job).counts("MPI_Barrier") == list(range(1, 17))


def test_a_program_built_with_tsan_gets_no_report_of_the_layer(job):
    mpi = Mpi("mpich")
    binary = build(job, mpi.bin / "mpicc", "tsan", "-fsanitize=thread", TOP / PROCESS_STATE, "-lm",
                   f"-Wl,-rpath,{mpi.bin.parent}/lib")
    record(job, *mpi.launcher(1), binary, "short_threads", TSAN_OPTIONS="atexit_sleep_ms=0", UCX_MEM_EVENTS="no")
    assert Facts(job).total("MPI_Send") == 400


def test_a_program_built_for_gprof(job):
    record(job, *Mpi("openmpi").launcher(1), build(job, "mpicc", "profiled", "-pg", TOP / HAZARDS), "paths")
    assert Facts(job).counts("MPI_Barrier") == list(range(1, 17)) and (job.cwd / "gmon.out").exists()


def test_a_process_without_mpi_loads_nothing_more(job):
    maps = record(job, "cat", "/proc/self/maps").stdout
    assert str(PREFIX / "lib/fiscope/preload.so") in maps and "perf.so" not in maps
    assert not list(job.dir.iterdir())


def test_neither_the_preload_nor_the_report_searches_for_libraries_in_vain(job):
    """Open MPI loads dozens of plug-ins, and libdw would load a client for debug files that are missing."""
    mpi = Mpi("openmpi")
    binary = build(job, "mpicc", "stripped", "-s", TOP / HAZARDS)
    job.fiscope("run", "-o", job.dir, *mpi.launcher(1), binary, "paths", LD_DEBUG="libs", LD_DEBUG_OUTPUT="log")
    log = "".join(path.read_text() for path in job.cwd.glob("log.*"))
    assert 0 < log.count("find library=libfabric.so.1") < 5
    assert "find library=libdw.so" in log and "libdebuginfod" not in log


def test_the_layer_can_be_turned_off(job):
    mpi = Mpi("mpich")
    job.run(*mpi.launcher(1), mpi.compile(HAZARDS, "-pthread"), "paths", FI_PERF_MPI=0)
    facts = Facts(job)
    assert [layer["attachment"] for layer in facts["layer"]] == [TURNED_OFF] and not facts["site"]
    assert job.run(FISCOPE, "run", "--no-report", "-o", "other", "sh", "-c", "echo $LD_PRELOAD", hook=None,
                   FI_PERF_MPI=0).stdout == "\n"


def test_an_unknown_mpi_is_left_alone_and_the_record_says_so(job):
    (job.cwd / "mpi.c").write_text("int PMPI_Group_translate_ranks(void) { return 0; }\n")
    job.traffic(LD_PRELOAD=build(job, "gcc", "libother.so", "-shared", "-fPIC", "mpi.c"))
    assert [layer["attachment"] for layer in Facts(job)["layer"]] == [UNKNOWN]
