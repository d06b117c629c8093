# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A job directory on a FUSE server that is stopped holds no job up, and loses no record."""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cluster.file_operations import publishers
from cluster.test_publishing import STEADY, Node
from harness import FISCOPE, need_program, wait_until
from sniff.captures import packets

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not Path("/dev/fuse").exists(), reason="needs root and FUSE")
# Far above the stated two seconds for each step. A fault shows as a wait that never ends.
LIMIT = 30
ALL = "perf;steer;sniff"


class Server:
    """bindfs shows a plain directory at `mount`, in a mount namespace that only the job enters."""

    def __init__(self, job):
        self.job, self.mount, disk = job, job.cwd / "mount", job.cwd / "disk"
        self.mount.mkdir()
        disk.mkdir()
        self.dir, job.dir = self.mount / "job", disk / "job"
        self.process = job.start("unshare", "--mount", need_program("bindfs"), "-f", disk, self.mount, hook=None)
        wait_until(lambda: str(self.mount) in Path(f"/proc/{self.process.pid}/mounts").read_text())
        self.enter = ["nsenter", f"--mount=/proc/{self.process.pid}/ns/mnt", f"--wd={job.cwd}"]
        self.node = Node(job)
        self.node.settings |= {"FI_PERF_PUBLISH": None, "FI_SCOPE_DIR": self.dir}

    def start(self, rank, hook, *wrapper, **variables):
        process = self.job.start(*self.enter, *wrapper, STEADY, hook=hook, stdin=subprocess.PIPE, PMI_RANK=rank,
                                 **self.node.settings | variables)
        expect_answer(process)
        return process

    def fiscope(self, *arguments, **options):
        return self.job.run(*self.enter, FISCOPE, *arguments, hook=None, **self.node.settings | options)

    def stop(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def await_records(self, ranks, sends):
        wait_until(self.node.is_clean)
        assert (self.node.states(), self.node.sends()) == (["exited"] * ranks, sends)


@pytest.fixture
def server(job):
    server = Server(job)
    yield server
    server.resume()


def expect_answer(process):
    assert select.select([process.stdout], [], [], LIMIT)[0], "the job waits"
    assert process.stdout.readline() == "ready\n"


def ask(process, byte):
    process.stdin.write(byte)
    process.stdin.flush()
    expect_answer(process)


@pytest.mark.sanitized
def test_a_job_forks_and_exits_during_a_stall(job, server):
    ranks = [server.start(rank, ALL) for rank in range(2)]
    wait_until(lambda: server.node.states() == ["running"] * 2)
    server.stop()
    for _ in range(15):
        for process in ranks:
            ask(process, "f")
        time.sleep(0.1)
    assert server.node.states() == ["running"] * 2 and not any(rank["stopped"] for rank in job.report()["ranks"])
    for process in ranks:
        process.stdin.close()
        process.stdin = None
    assert "does not answer" in "".join(job.finish(process, timeout=LIMIT).stderr for process in ranks)
    server.resume()
    server.await_records(2, 32)
    wait_until(lambda: not {path.suffix for path in job.dir.iterdir()} & {".steer", ".idle", ".rank", ".new"})
    wait_until(lambda: [len(packets(path)) for path in job.dir.glob("*.pcapng")] == [32] * 2)


def test_a_job_starts_during_a_stall_and_looks_up_a_rank(job, server):
    (job.cwd / "rules").write_text("rule far match op=send peer.rank=7 then drop\n")
    (job.cwd / "link").symlink_to(server.mount)
    server.stop()
    rank = server.start(0, ALL + ";trace", FI_STEER_RULES="rules", FI_SCOPE_DIR="link/job")
    ask(rank, "f")
    job.finish(rank, timeout=LIMIT)
    server.resume()
    server.await_records(1, 2)


def test_records_are_collected_if_the_agent_was_killed_during_the_stall(job, server):
    server.stop()
    job.finish(server.start(0, "perf"), timeout=LIMIT)
    server.node.kill_publisher()
    wait_until(lambda: not publishers(server.node.local))
    server.resume()
    server.fiscope("collect", server.dir)
    server.await_records(1, 1)


@pytest.mark.parametrize("hooks, from_start", [("perf", True), ("perf,trace", False)])
def test_run_ends_with_its_job_during_a_stall(job, server, hooks, from_start):
    if from_start:
        server.stop()
    rank = server.start(0, None, FISCOPE, "run", "--hooks", hooks, "--hang-after", "2s", "--on-hang", "kill",
                        HOME=job.cwd)
    if not from_start:
        server.stop()
    ask(rank, "f")
    assert "there is no report yet" in job.finish(rank, timeout=LIMIT).stderr
    server.resume()
    server.await_records(1, 2)
    assert "trace" not in hooks or "fi_send" in job.fiscope("timeline", job.dir).stdout


def test_run_leaves_its_copy_of_piped_rules_during_a_stall(job, server):
    rank = server.start(0, None, "bash", "-c", '"$0" run --rules <(echo rule all match op=send then count) "$1"',
                        FISCOPE)
    server.stop()
    assert "there is no report yet" in job.finish(rank, timeout=LIMIT).stderr


def test_rules_and_ranks_work_through_the_agent(job, server):
    (job.cwd / "rules").write_text("rule own match op=send peer.rank=3 then count\n")
    rank = server.start(3, ALL)
    assert "Applied in 1 process" in server.fiscope("rules", "apply", job.cwd / "rules", server.dir).stdout
    ask(rank, "f")
    assert "does not answer" not in job.finish(rank).stderr
    assert [(rule["name"], rule["hits"]) for rule in job.report()["rules"]] == [("own", 1)]


def test_a_directory_that_cannot_be_made_is_named_and_leaves_nothing_on_the_node(job, server):
    job.dir.write_text("")
    assert "Not a directory; nothing is saved" in job.finish(server.start(0, "perf")).stderr
    assert server.node.is_clean()
