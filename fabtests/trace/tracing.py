# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""An unprivileged user with an LTTng of their own, and readers of traces and timelines."""

import bisect
import collections
import functools
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import harness
import pytest

NOBODY = 65534
SCENES = harness.program("trace/scenes")
TRAFFIC = harness.program("common/traffic")
FIELD = re.compile(r'(\w+) = (?:\( "(\w+)" : container = \d+ \)|"([^"]*)"|(\[.*\])|(-?\w+))')


@functools.cache
def unprivileged(*paths):
    """Words that run a command without root, since root's session daemon is the whole machine's."""
    if os.getuid():
        return []
    words = [harness.need_program("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}",
             "--clear-groups"]
    if all(subprocess.run([*words, "test", "-x", path]).returncode == 0 for path in paths):
        return words
    # The programs are in root's home.
    return [*words, "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def processes_mentioning(text):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/environ", "rb") as environment:
                if str(text).encode() in environment.read():
                    found.append(int(pid))
        except OSError:
            pass
    return found


class Events(list):
    """What babeltrace2 prints of a trace: a dict for each event, its name under "event"."""

    def __init__(self, directory):
        text = subprocess.run([harness.need_program("babeltrace2"), directory], check=True,
                              capture_output=True, text=True).stdout
        for name, fields in re.findall(r" fiscope:(\w+): (.*)", text):
            self.append({"event": name} | {
                key: int(number, 0) if number else label or string or array
                for key, label, string, array, number in FIELD.findall(fields)})

    def named(self, event, /, **wanted):
        return [one for one in self if one["event"] == event and wanted.items() <= one.items()]


Slice = collections.namedtuple("Slice", "rank row start end name args")


class Timeline:
    """The output of fiscope timeline. Reading it checks that Perfetto's rules are kept."""

    def __init__(self, done):
        document = json.loads(done.stdout)
        events = document["traceEvents"]
        self.totals, self.words = document["otherData"], done.stderr
        self.instants = [event for event in events if event["ph"] == "i"]
        self.calls = [event for event in events if event.get("cat") == "sampled"]
        self.tracks = {event["pid"]: event["args"]["name"] for event in events
                       if event["name"] == "process_name"}
        self.rows = collections.defaultdict(list)
        for event in events:
            if event["ph"] == "X" and event["cat"] == "transfer":
                start = round(event["ts"] * 1000)
                self.rows[event["pid"], event["tid"]].append(Slice(
                    int(self.tracks[event["pid"]].split()[1]), event["tid"], start,
                    start + round(event["dur"] * 1000), event["name"], event["args"]))
        for row in self.rows.values():
            row.sort(key=lambda one: one.start)
            assert all(a.end <= b.start for a, b in zip(row, row[1:]))
        self.slices = sorted((one for row in self.rows.values() for one in row),
                             key=lambda one: one.start)
        tails, heads = ({event["id"]: self.slice_under(event) for event in events
                         if event["ph"] == phase} for phase in "sf")
        assert tails.keys() == heads.keys()
        moments = {(event["name"], event["tid"], event["ts"]) for event in events
                   if event["ph"] == "X" and event["cat"] == "message"}
        assert moments == {("departure" if event["ph"] == "s" else "arrival", event["tid"],
                            event["ts"]) for event in events if event["ph"] in "sf"}
        self.arrows = sorted(((tails[key], heads[key]) for key in tails), key=lambda a: a[0].start)

    def slice_under(self, event):
        row, time = self.rows[event["pid"], event["tid"]], round(event["ts"] * 1000)
        found = row[bisect.bisect_right(row, time, key=lambda one: one.start) - 1]
        assert found.start <= time < found.end
        return found

    def check_ring(self, size):
        """Against what ring.c does: the nth message of a size to a rank is its nth received."""
        for rank in range(size):
            for length in (100, 70000):
                sends = [one for one in self.slices if one.rank == rank and "recv" not in one.name
                         and one.args["len"] == length]
                receives = [one for one in self.slices if one.rank == (rank + 1) % size
                            and "recv" in one.name and one.args["len"] == length]
                assert len(sends) == len(receives) == 20
                assert [a for a in self.arrows if a[0] in sends] == list(zip(sends, receives))
        to_root = [(send.rank, receive.rank) for send, receive in self.arrows
                   if send.args["len"] == receive.args["len"] == 777]
        assert sorted(to_root) == [(rank, 0) for rank in range(1, size)]
        assert self.totals["unmatched_receives"] == self.totals["ambiguous_receives"] == 0


class User(harness.Job):
    """A job whose processes have no privilege and a home of their own."""

    def __init__(self, directory):
        super().__init__(directory)
        harness.need_program("lttng")
        self.local = directory / "local"
        self.trace = directory / "own-trace"
        self.daemon = None
        self.prefix = unprivileged(harness.FISCOPE)
        if self.prefix:
            os.chown(directory, NOBODY, NOBODY)

    def env(self, hook, **variables):
        own = {"HOME": self.cwd, "LTTNG_HOME": None, "FI_SCOPE_LOCAL_DIR": self.local,
               "TMPDIR": self.cwd, "LTTNG_UST_REGISTER_TIMEOUT": 60000}
        return super().env(hook, **own | variables)

    def start(self, *command, hook="trace", **options):
        return super().start(*self.prefix, *command, hook=hook, **options)

    def reach(self, path):
        self.prefix = unprivileged(harness.FISCOPE, path)

    def lttng(self, *arguments):
        if not self.daemon:
            self.daemon = self.start("lttng-sessiond", "--no-kernel", "--quiet", hook=None)
            harness.wait_until(
                lambda: not self.run("lttng", "list", hook=None, status=None).returncode)
        return self.run("lttng", "--no-sessiond", *arguments, hook=None).stdout

    def begin_session(self, *rule):
        self.lttng("create", "own", f"--output={self.trace}")
        self.lttng("enable-event", "--userspace", *rule or ["fiscope:*"])
        self.lttng("start")

    def end_session(self):
        self.lttng("destroy", "own")
        return Events(self.trace)

    def recorder(self, *options):
        return [harness.FISCOPE, "run", "--no-report", "--hooks", "trace", "-o", self.dir, *options]

    def record(self, *command, options=(), **variables):
        return self.run(*self.recorder(*options), "--", *command, hook=None, **variables)

    def events(self):
        return Events(self.dir / "trace")

    def timeline(self, *arguments, directory=None, **variables):
        return Timeline(self.fiscope("timeline", *arguments, directory or self.dir, **variables))

    def left_behind(self):
        return [*self.local.glob("*"), *processes_mentioning(self.local)]


@pytest.fixture
def user():
    """Not in tmp_path, which is root's alone and too long for the name of a socket."""
    user = User(Path(tempfile.mkdtemp(prefix="fiscope.", dir="/tmp")))
    yield user
    user.end_leftovers()
    shutil.rmtree(user.cwd)


class Steps:
    """The scene "steps", which sends messages when it is told to."""

    def __init__(self, user, *wrapper, **options):
        self.user = user
        self.process = user.start(*wrapper, SCENES, "shm", "steps", stdin=subprocess.PIPE,
                                  **options)
        self.send(0)

    def send(self, count):
        print(count, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n", self.process.stderr.read()

    def finish(self):
        return self.user.finish(self.process)
