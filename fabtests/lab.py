# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs programs over Soft-RoCE, in one guest of scripts/lab that all tests share.

    from lab import in_lab, lab  # noqa: F401

    @in_lab                      # or, for a whole file: pytestmark = in_lab
    def test_something(lab):
        lab.pingpong("verbs;ofi_rxm", "rdm", count=10, size=64, hook="perf")
        assert lab.report().op("fi_send")["count"] > 0

The mark keeps these tests on one xdist worker, so the guest boots once, when a test first needs it.
`lab` is like `job`, but run(), start() and shell() happen in the guest; `lab.host` is a `job` on
the host. Both work in `lab.cwd`, the one directory that both can write, so a record or a capture is
on the host once its writer has ended. What a test leaves running, and its qdiscs, are removed.

Programs that end on each other's last message must share one CPU, as in pingpong(). From another
CPU, one can close its queue pair before rxe has acknowledged that message.
"""

import atexit
import functools
import itertools
import os
import platform
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import harness
import pytest

in_lab = pytest.mark.xdist_group("lab")

BOOT_TIMEOUT = 600  # The first boot downloads the kernel.
TIMEOUT = 240
# Each process takes one end of the wire, since two processes on one end cannot reach each other.
ENDS = [{"FI_VERBS_IFACE": f"v{n}", "FI_VERBS_DEVICE_NAME": f"rxe{n}"} for n in (0, 1)]
ADDRESSES = ["10.9.0.1", "10.9.0.2"]
PINGPONG_PORT = 47592
# Without this, rxm reposts to a freed endpoint if it reads a peer's shutdown before its last message.
RXM_SURVIVES_SHUTDOWN = {"FI_OFI_RXM_USE_SRX": 1}

# `run_script BASE` runs the script BASE.sh; BASE.status appears when it has ended.
GUEST_FUNCTIONS = r"""
group=/sys/fs/cgroup/command/test
mkdir $group
run_script() {
    (echo $BASHPID >$group/cgroup.procs; echo $BASHPID >"/dev/shm/${1##*/}.pid"
     exec setsid bash "$1.sh") </dev/null >"$1.out" 2>"$1.err"
    echo $? >"$1.new"
    mv "$1.new" "$1.status"
}
send_signal() {
    until [ -s "/dev/shm/$2.pid" ]; do sleep 0.1; done
    kill -"$1" "$(<"/dev/shm/$2.pid")"
}
reset() {
    for device in v0 v1; do printf "qdisc del dev $device %s\n" clsact root; done |
        /sbin/tc -force -batch - 2>/dev/null
    echo 1 >$group/cgroup.kill
    wait
    rm -rf /dev/shm/*
}
"""


class Guest:
    """A shell in the guest, which takes commands on its input and ends with it."""

    def __init__(self):
        if platform.machine() != "x86_64":
            pytest.skip("the lab is for x86-64")
        harness.need_program("qemu-system-x86_64")
        self.share = Path(tempfile.mkdtemp(prefix="fiscope-lab-tests.")).resolve()
        self.numbers = itertools.count()
        self.log = self.share / "log"
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [harness.TOP / "scripts/lab", "--numa", "--timeout", "0", "--share", self.share],
                cwd=self.share, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True,
                start_new_session=True)
        atexit.register(self.end)
        self.tell(GUEST_FUNCTIONS)
        self.complete("true", BOOT_TIMEOUT)

    def new_path(self, kind):
        return self.share / f"{kind}{next(self.numbers)}"

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def await_file(self, path, timeout):
        harness.wait_until(lambda: path.exists() or self.process.poll() is not None, timeout)
        assert path.exists(), f"the guest stopped:\n{self.log.read_text()}"

    def complete(self, line, timeout):
        """Runs a line in the shell itself. A guest that does not answer is ended."""
        done = self.new_path("done")
        try:
            self.tell(f"{line}; : >{shlex.quote(str(done))}")
            self.await_file(done, timeout)
        except BaseException:
            self.end()
            raise

    def end(self):
        running_guest.cache_clear()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait()
        shutil.rmtree(self.share, ignore_errors=True)


# This is not a fixture, since pytest would make one for each file that imports it.
running_guest = functools.cache(Guest)


class Process:
    """A program in the guest. Its output so far can be read while it runs."""

    def __init__(self, guest, args, script):
        self.guest, self.args = guest, args
        self.base = guest.new_path("process")
        self.file("sh").write_text(script)
        guest.tell(f"run_script {shlex.quote(str(self.base))} &")

    def file(self, suffix):
        return self.base.with_suffix(f".{suffix}")

    def text(self, suffix):
        return self.file(suffix).read_text(errors="replace") if self.file(suffix).exists() else ""

    def stdout(self):
        return self.text("out")

    def stderr(self):
        return self.text("err")

    def poll(self):
        """Returns None while it runs, and then its status, as a shell gives it."""
        return int(status) if (status := self.text("status")) else None

    def send_signal(self, number):
        self.guest.complete(f"send_signal {int(number)} {self.base.name}", TIMEOUT)


class Lab:
    """Owns a scratch directory and the guest's processes in it. A variable set to None is unset."""

    def __init__(self, guest):
        self.guest = guest
        self.cwd = guest.new_path("test")
        self.cwd.mkdir()
        self.host = harness.Job(self.cwd)
        self.dir = self.host.dir
        self.report = self.host.report

    def start(self, *command, hook="perf", **variables):
        """Takes hook, libfabric and variables as Job.start() does."""
        defaults = {"FI_UNIVERSE_SIZE": 16, "FI_VERBS_GID_IDX": 1, "TMPDIR": "/run/tmp",
                    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        env = self.host.env(hook, **defaults | variables)
        args = [str(word) for word in command]
        words = ["env", "-i", *(f"{name}={value}" for name, value in env.items()), *args]
        return Process(self.guest, args,
                       f"cd {shlex.quote(str(self.cwd))} && exec {shlex.join(words)}\n")

    def finish(self, process, status=0, timeout=TIMEOUT):
        """Waits for a process; status=None accepts any."""
        try:
            self.guest.await_file(process.file("status"), timeout)
            assert status in (None, process.poll()), f"status {process.poll()}"
        except AssertionError as error:
            raise AssertionError(f"{process.args}: {error}\n{process.stdout()[-3000:]}\n"
                                 f"{process.stderr()[-6000:]}") from None
        return subprocess.CompletedProcess(process.args, process.poll(), process.stdout(),
                                           process.stderr())

    def run(self, *command, status=0, timeout=TIMEOUT, **options):
        return self.finish(self.start(*command, **options), status, timeout)

    def shell(self, script, hook=None, **options):
        """Runs a bash script, unhooked unless told, up to its first failure."""
        return self.run("bash", "-ec", script, hook=hook, **options)

    def fiscope(self, *arguments, **options):
        """Runs fiscope in the guest; lab.host.fiscope() is quicker for reading files."""
        return self.run(harness.FISCOPE, *arguments, hook=None, **options)

    def pingpong(self, *arguments, status=0, timeout=TIMEOUT, **options):
        """Works like start_pingpong(), but waits for both sides and returns their results."""
        return tuple(self.finish(side, status, timeout)
                     for side in self.start_pingpong(*arguments, **options))

    def start_pingpong(self, provider="verbs", endpoint="msg", count=10, size=64, *arguments,
                       server=None, client=None, **options):
        """Starts fi_pingpong from rxe0 to a server on rxe1, and returns (client, server).

        `client` and `server` hold options for one side; "wrapper" there is a list of words to put
        before its command.
        """
        def start(end, own, *peer):
            own = RXM_SURVIVES_SHUTDOWN | options | ENDS[end] | (own or {})
            domain = f"rxe{end}" + ("-dgram" if endpoint == "dgram" else "")
            one_cpu = [] if endpoint == "dgram" else ["taskset", "-c", 0]
            return self.start(*one_cpu, *own.pop("wrapper", []), harness.need_program("fi_pingpong"),
                              "-p", provider, "-e", endpoint, "-d", domain, "-I", count,
                              "-S", size, *arguments, *peer, **own)

        listener = start(1, server)
        self.await_listener(listener, PINGPONG_PORT)
        return start(0, client, "127.0.0.1"), listener

    def await_listener(self, process, port):
        """Waits until a TCP port listens, or the process that should open it has ended."""
        self.shell(f"until grep -q ':{port:04X} [0:]* 0A' /proc/net/tcp || "
                   f"[ -e {shlex.quote(str(process.file('status')))} ]; do sleep 0.2; done")

    def mpi(self, mpi, *command, wrapper=(), **options):
        """Runs two ranks of a harness.Mpi over verbs;ofi_rxm, rank N on rxeN.

        `wrapper` is a list of words to put before the launcher.
        """
        place = ('rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; '
                 'FI_VERBS_IFACE=v$rank FI_VERBS_DEVICE_NAME=rxe$rank exec "$@"')
        return self.run(*wrapper, *mpi.launcher(2, "rerouted", "verbs;ofi_rxm"), "sh", "-c", place, "rank",
                        *command, **options)

    def hw_counter(self, device, name):
        path = f"/sys/class/infiniband/{device}/ports/1/hw_counters/{name}"
        # The kernel serves a cached value for 10 ms.
        return int(self.shell(f"sleep 0.02; cat {path}").stdout)


@pytest.fixture
def lab():
    lab = Lab(running_guest())
    yield lab
    lab.host.end_leftovers()
    if lab.guest.process.poll() is not None:
        lab.guest.end()
    else:
        lab.guest.complete("reset", 60)
