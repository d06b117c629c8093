# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope run --hooks trace: what it sets up, shares and removes."""

import os
import re
import signal
import subprocess

import harness
import pytest
from tracing import TRAFFIC, Events, Steps, free_ports, processes_mentioning


def count_transfer_events(directory):
    """Quicker than printing them. It removes the other channel from the trace."""
    for stream in directory.glob("**/state_*"):
        stream.unlink()
    counts = subprocess.check_output(
        ["babeltrace2", directory, "-c", "sink.utils.counter", "-p", "step=+0"], text=True)
    return int(re.search(r"(\d+) Event messages", counts)[1])


def test_a_burst_loses_nothing_and_nothing_is_left(user):
    done = user.record(TRAFFIC, "shm", 100000, 64, "tsend")
    assert "no events were lost" in done.stderr and "other nodes" not in done.stderr
    assert count_transfer_events(user.dir / "trace") == 400000
    assert not user.left_behind()
    assert sorted(path.name for path in user.cwd.iterdir()) == ["local", "records"]


def test_lost_events_are_counted(user):
    job = Steps(user, *user.recorder("--trace-buffer", "64k"), hook=None)
    consumers = [pid for pid in processes_mentioning(user.local)
                 if open(f"/proc/{pid}/comm").read() == "lttng-consumerd\n"]
    try:
        for pid in consumers:
            os.kill(pid, signal.SIGSTOP)
        job.send(5000)
    finally:
        for pid in consumers:
            os.kill(pid, signal.SIGCONT)
    lost = int(re.search(r"lost ([\d,]+) events", job.finish().stderr)[1].replace(",", ""))
    timeline = user.timeline()
    assert timeline.totals["lost_events"] == lost and "events lost" in timeline.words
    assert lost and count_transfer_events(user.dir / "trace") + lost == 20000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_group_leaves_the_trace_and_nothing_else(user, number):
    job = Steps(user, *user.recorder(), hook=None)
    job.send(7)
    os.killpg(job.process.pid, number)
    user.finish(job.process, status=None)
    assert not user.left_behind()
    assert len(user.events().named("post")) == 14


def test_the_users_own_lttng_is_left_alone(user):
    user.begin_session("fiscope:post")
    before = user.lttng("list"), (user.cwd / ".lttngrc").read_text()
    job = Steps(user, *user.recorder(), hook=None)
    user.traffic(count=3)
    job.send(5)
    job.finish()
    assert (user.lttng("list"), (user.cwd / ".lttngrc").read_text()) == before
    assert len(user.events().named("post")) == 10
    assert len(user.end_session().named("post")) == 16
    assert not list(user.local.iterdir())


@pytest.mark.parametrize("version, asks", [("2.14.1", False), ("2.15.0", True)])
def test_a_later_lttng_is_asked_for_the_format_that_we_read(user, version, asks):
    """Debian has 2.13 alone, so a script in front of it claims the version and takes the option."""
    (user.cwd / "lttng").write_text(f"""#!/bin/bash
        [[ " $* " = *" --version "* ]] && exec echo "lttng (LTTng Trace Control) {version} - Name"
        for word; do
            if [ "$word" = --trace-format=ctf-1.8 ]; then touch {user.cwd}/asked; else rest+=("$word"); fi
        done
        exec {harness.need_program("lttng")} "${{rest[@]}}"
    """)
    (user.cwd / "lttng").chmod(0o755)
    user.record(TRAFFIC, "shm", 1, 64, "tsend", PATH=f"{user.cwd}:{os.environ['PATH']}",
                LTTNG_RUNDIR=user.cwd / "no-daemon-here")
    assert (user.cwd / "asked").exists() == asks and len(user.events().named("post")) == 2


def test_wrapped_ranks_share_one_recording(user):
    mpi = harness.Mpi("openmpi")
    done = user.run(*mpi.launcher(3, "rerouted"), *user.recorder(), mpi.compile("fabtests/trace/ring.c"),
                    hook=None)
    assert len(list((user.dir / "trace").iterdir())) == done.stderr.count("no events were lost") == 1
    user.timeline().check_ring(3)
    assert not user.left_behind()


def test_streaming_to_a_relay(user):
    control, data, live = free_ports(3)
    user.start(harness.need_program("lttng-relayd"), "-o", user.cwd / "relay",
               "-C", f"tcp://127.0.0.1:{control}", "-D", f"tcp://127.0.0.1:{data}",
               "-L", f"tcp://127.0.0.1:{live}", hook=None, FI_SCOPE_LOCAL_DIR=None)
    harness.wait_until(lambda: all(f":{port:04X} 00000000:0000 0A" in open("/proc/net/tcp").read()
                                   for port in (control, data)))
    for number in range(2):
        user.dir = user.cwd / f"records{number}"
        done = user.record(TRAFFIC, "shm", 50, 64, "tsend",
                           options=["--trace-relay", f"net://127.0.0.1:{control}:{data}"])
        assert "went to net://127.0.0.1" in done.stderr and not (user.dir / "trace").exists()
    timeline = user.timeline(directory=user.cwd / "relay")
    assert len(timeline.tracks) == 2 and len(timeline.arrows) == 100
    assert not user.left_behind()


def test_a_snapshot_keeps_the_end_and_its_arrows(user):
    user.record(TRAFFIC, "shm", 20000, 64, "tsend", "kill", status=137,
                options=["--trace-snapshot", "--trace-buffer", "128KiB"])
    timeline = user.timeline()
    assert 100 < len(timeline.arrows) < 2000 and timeline.arrows[-1][0].args["tag"] == hex(19999)
    assert all(send.args["tag"] == receive.args["tag"] for send, receive in timeline.arrows)


def test_roots_runs_share_the_machines_daemon(job):
    """In a /run of its own, the run that started the daemon ends while another still needs it."""
    unshare = [harness.need_program("unshare"), "--mount"] + ["--map-root-user"] * bool(os.getuid())
    if job.run(*unshare, "mount", "-t", "tmpfs", "none", "/run", hook=None, status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    run = f"{harness.FISCOPE} run --no-report --hooks trace"
    job.run(*unshare, "sh", "-ec", f"""
        mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; mkfifo first second
        {run} -o a sh -c 'echo >first; read go <second; {TRAFFIC} shm 3 64 tsend' &
        a=$!; read go <first
        {run} -o b sh -c 'echo >second; read go <first; {TRAFFIC} shm 5 64 tsend' &
        wait $a; echo >first; wait
        if lttng list || ls -d /dev/shm/fiscope*; then exit 1; fi""", hook=None)
    assert [len(Events(job.cwd / name / "trace").named("post")) for name in "ab"] == [6, 10]


def test_ranks_on_another_node_are_missed_aloud(user):
    elsewhere = ["unshare", "--map-root-user", "--uts", "sh", "-ec", 'hostname other; exec "$@"', "-"]
    if user.run(*elsewhere, "true", hook=None, status=None).returncode:
        pytest.skip("user namespaces are not allowed here")
    assert "on other nodes" in user.record(*elsewhere, TRAFFIC, "shm", 1, 64, "tsend").stderr


@pytest.mark.parametrize("option, variables, cause", [
    ([], {"PATH": "/nowhere"}, "install lttng-tools"),
    (["--trace-relay", "net://127.0.0.1:{0}:{1}"], {}, "cannot start an LTTng recording"),
])
def test_the_job_runs_on_without_a_recording(user, option, variables, cause):
    options = [word.format(*free_ports(2)) for word in option]
    done = user.record(TRAFFIC, "shm", 1, 64, "tsend", options=options, **variables)
    assert cause in done.stderr and "runs without a trace" in done.stderr
    assert not user.left_behind()


@pytest.mark.parametrize("option, value", [
    ("--trace-buffer", "1k"), ("--trace-buffer", "4mm"), ("--trace-buffer", "-1"),
    ("--trace-buffer", "17179869185g"), ("--trace-relay", "/tmp")])
def test_bad_options(job, option, value):
    assert f"{option} takes" in job.fiscope("run", option, value, "true", status=2).stderr
