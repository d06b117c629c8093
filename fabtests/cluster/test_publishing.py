# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Records reach a shared directory by node, whichever of its processes is stopped or killed."""

import contextlib
import os
import random
import shutil
import signal
import struct
import subprocess

import pytest
from cluster.file_operations import measure, publishers
from harness import FISCOPE, HOOK_DIR, PREFIX, program, wait_until

STEADY = program("cluster/steady")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
# Under another host name, so that a reader has only the shared directory to go by.
ELSEWHERE = ["unshare", "--uts", *(["--map-root-user"] if os.geteuid() else []),
             "sh", "-c", 'hostname far && exec "$@"', "sh"]


class Node:
    def __init__(self, job, interval=1):
        self.job, self.local = job, job.cwd / "local"
        self.settings = {"FI_PERF_PUBLISH": "always", "FI_PERF_INTERVAL": interval,
                         "FI_SCOPE_LOCAL_DIR": self.local, "PMI_JOBID": "job"}

    def start(self, rank, *wrapper):
        process = self.job.start(*ELSEWHERE, *wrapper, STEADY, stdin=subprocess.PIPE, PMI_RANK=rank,
                                 **self.settings)
        assert process.stdout.readline() == "ready\n"
        return process

    def collect(self, *arguments, **options):
        return self.job.run(*ELSEWHERE, FISCOPE, "collect", *arguments, hook=None, **self.settings | options)

    def states(self):
        return [rank["state"] for rank in self.job.report()["ranks"]]

    def sends(self):
        return self.job.report().transfers().get("fi_send", {}).get("count")

    def kill_publisher(self):
        """As a batch system does with every process of a step."""
        for pid in publishers(self.local):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def is_clean(self):
        return not list(self.local.glob("*/*"))


def send_one(process, byte="\n"):
    process.stdin.write(byte)
    process.stdin.flush()
    assert process.stdout.readline() == "ready\n"


@pytest.mark.sanitized
def test_one_file_holds_the_node_and_the_last_to_exit_cleans_up(job):
    node = Node(job)
    ranks = [node.start(rank) for rank in range(3)]
    wait_until(lambda: node.states() == ["running"] * 3)
    assert not job.finish(ranks[0]).stderr.count("cannot")
    wait_until(lambda: node.states() == ["exited", "running", "running"])
    send_one(ranks[2])
    for process in ranks[1:]:
        job.finish(process)
    assert (node.states(), node.sends()) == (["exited"] * 3, 4)
    assert [path.suffix for path in job.dir.glob("*.fs*")] == [".fsn"] and node.is_clean()


def test_a_stopped_rank_is_told_from_a_killed_one_and_silences_nobody(job):
    node = Node(job)
    ranks = [node.start(rank) for rank in range(3)]
    ranks[0].send_signal(signal.SIGSTOP)
    ranks[1].kill()
    send_one(ranks[2])
    wait_until(lambda: node.states() == ["running", "killed", "running"] and node.sends() == 4)
    stopped = wait_until(lambda: [f for f in job.report()["findings"] if f["id"] == "stopped-rank"])
    assert stopped[0]["ranks"][0] == 0
    job.finish(ranks[2])
    assert node.states() == ["running", "killed", "exited"]


def test_one_agent_publishes_for_the_node_and_is_replaced_if_it_is_killed(job):
    node = Node(job)
    ranks = [node.start(rank) for rank in range(3)]
    wait_until(lambda: len(publishers(node.local)) == 1)
    node.kill_publisher()
    send_one(ranks[1])
    wait_until(lambda: node.sends() == 4)
    node.kill_publisher()
    for process in ranks:
        job.finish(process)
    assert node.states() == ["exited"] * 3 and node.is_clean()
    wait_until(lambda: not publishers(node.local))


def test_the_last_moments_of_a_killed_job_are_published(job):
    node = Node(job, interval=3600)
    rank = node.start(0)
    send_one(rank)
    os.killpg(rank.pid, signal.SIGKILL)
    wait_until(lambda: (node.states(), node.sends()) == (["killed"], 2) and not publishers(node.local))


@as_root
def test_the_first_process_of_a_container_gets_no_child(job):
    node = Node(job)
    rank = node.start(0, "unshare", "--pid", "--fork")
    send_one(rank, "f")
    wait_until(lambda: node.sends() == 2)
    assert not publishers(node.local)
    job.finish(rank)
    assert node.states() == ["exited"] and node.is_clean()


def test_a_silent_node_is_unknown_until_it_is_collected(job):
    node = Node(job)
    rank = node.start(0)
    send_one(rank)
    rank.send_signal(signal.SIGSTOP)
    os.waitpid(rank.pid, os.WUNTRACED)
    node.kill_publisher()
    rank.kill()
    rank.wait()
    wait_until(lambda: node.states() == ["unknown"], 120)
    assert "silent-node" in job.report().finding_ids()
    node.collect(job.cwd)
    assert not node.is_clean()
    node.collect(job.dir)
    assert (node.states(), node.sends()) == (["killed"], 2) and node.is_clean()


def test_run_finishes_publishing_after_a_crash(job):
    node = Node(job, interval=3600)
    job.run(*ELSEWHERE, FISCOPE, "run", "-o", job.dir, program("common/traffic"), "shm", 7, 64, "send",
            "kill", status=137, hook=None, **node.settings)
    assert (node.states(), node.sends()) == (["killed"], 7) and node.is_clean()
    assert job.report()["ranks"][0]["signal"] == signal.SIGKILL


def test_publishing_keeps_to_a_sandbox(job):
    node = Node(job)
    node.settings["FI_SCOPE_SANDBOX"] = 1
    rank = node.start(0, program("host/sandbox"))
    wait_until(lambda: node.sends() == 1)
    job.finish(rank)
    assert node.states() == ["exited"] and node.is_clean()


def test_a_killed_job_does_not_reappear_in_a_new_directory_of_its_name(job):
    node = Node(job)
    first = node.start(0)
    first.kill()
    wait_until(lambda: not publishers(node.local))
    shutil.rmtree(job.dir)
    job.finish(node.start(1))
    wait_until(node.is_clean)
    assert [rank["rank"] for rank in job.report()["ranks"]] == [1]


def test_records_stay_on_the_node_while_the_directory_fails(job):
    node = Node(job, interval=3600)
    rank = node.start(0)
    job.dir.rename(job.cwd / "away")
    job.dir.write_text("")
    assert "'fiscope collect' tries again" in job.finish(rank).stderr
    assert "Not a directory" in node.collect(status=1).stderr
    job.dir.unlink()
    (job.cwd / "away").rename(job.dir)
    node.collect()
    assert node.states() == ["exited"] and node.is_clean()


@pytest.mark.sanitized
def test_a_damaged_node_file_gives_the_truth_or_says_so(job):
    node = Node(job)
    job.finish(node.start(0))
    (path,) = job.dir.glob("*.fsn")
    good, numbers = path.read_bytes(), random.Random(1)
    places = [*range(0, 64, 8), *range(len(good) - 400, len(good), 16), *numbers.sample(range(len(good)), 8)]
    refused = 0
    for data in [b"", good[:-1], *(good[:at] + b"\xa5" + good[at + 1:] for at in places)]:
        path.write_bytes(data)
        result = job.fiscope("report", "--csv", job.dir, status=None)
        assert "fi_send," in result.stdout or (result.returncode == 1 and path.name in result.stderr)
        refused += result.returncode
    assert refused >= 10


@pytest.mark.sanitized
def test_a_node_file_that_lists_more_than_it_holds_is_refused(job):
    """Its one record, a thousand times over."""
    job.finish(Node(job).start(0))
    (path,) = job.dir.glob("*.fsn")
    good = path.read_bytes()
    entries = good[struct.unpack_from("Q", good, 32)[0]:][:160] * 1000
    header, checksum = good[:32] + struct.pack("3Q", len(good), 1000, len(good) + len(entries)), 0xcbf29ce484222325
    for byte in header:
        checksum = (checksum ^ byte) * 0x100000001b3 % 2**64
    path.write_bytes(header + struct.pack("Q", checksum) + good[64:] + entries)
    assert "its records have impossible sizes" in job.fiscope("report", job.dir, status=1).stderr


def test_a_node_makes_few_file_operations():
    """Release 1 made four for each rank in each interval. A busy machine only makes fewer."""
    ranks = 64
    load = measure(HOOK_DIR, STEADY, ranks, seconds=6, interval=1)
    assert load.operations <= 4 * ranks * load.seconds / 20


@as_root
def test_a_directory_that_root_owns_is_accepted(job):
    """As a Kubernetes volume is. The mount gives the user a way in that needs no rights above."""
    shutil.copytree(PREFIX / "lib", job.cwd / "lib", symlinks=True)
    shutil.copy(STEADY, job.cwd)
    job.cwd.chmod(0o755)
    job.dir.mkdir()
    job.dir.chmod(0o777)
    job.run("unshare", "--mount", "sh", "-c", "mount --bind . /mnt && cd /mnt && exec setpriv "
            "--reuid 1234 --regid 1234 --clear-groups ./steady",
            FI_PROVIDER_PATH="/mnt/lib/libfabric", FI_SCOPE_DIR="/mnt/records")
    assert job.report().op("fi_send")["count"] == 1
