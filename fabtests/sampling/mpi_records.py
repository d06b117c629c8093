# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes the MPI layer's records, as src/record/mpi.h lays them out, for calls at known times."""

import collections
import functools
import struct

from diagnose.forge import HEADER, MS, SECOND, START, block
from diagnose.forge_mpi import block_type, call_numbers
from sampling.profiling import EPOCH, MODULE, SLOT, THREAD

LAYER, SITE, MPI_THREAD, SERIES, CHANNEL = (
    block_type(f"MPI_{name}") for name in ("LAYER", "SITE", "THREAD", "SERIES", "CHANNEL"))
INSIDE, POINTS_PER_BLOCK, NO_PEER = 1 << 31, 170, -1
ATTACHED, TURNED_OFF, STATIC, UNKNOWN = range(4)
CALLS = {f"MPI_{name}": number for name, number in call_numbers().items()}

# A call follows so many milliseconds outside MPI, and lasts so many. Its path is frames of the form
# MODULE:CALLEE:FUNCTION:LINE, innermost first. With ends=False, the record is written during it.
Call = collections.namedtuple("Call", "outside inside name path peer sent ends received",
                              defaults=["MPI_Allreduce", "app::solve:20 app::main:5", NO_PEER, 8, True, 0])


@functools.cache
def instant_of(point):
    """As mpi_slot_instant() has it, on the process's clock."""
    key = ~((EPOCH + START) // SLOT + point) % 2**64
    for _ in range(2):
        key = (key ^ key >> 32) * 0x9e3779b97f4a7c15 % 2**64
        key ^= key >> 32
    return START + point * SLOT + key % SLOT


class Names:
    """The modules and frames of a job, and its symbols.tsv."""

    def __init__(self):
        self.modules, self.frames = {}, {}

    def locate(self, frame):
        module = self.modules.setdefault(frame.split(":")[0], len(self.modules) + 1)
        return module << 48 | self.frames.setdefault(frame, len(self.frames) + 1)

    def blocks(self):
        return [block(MODULE, struct.pack("II32sQQ", number, 1, bytes([number]), 0, 0) + f"/gone/{name}\0".encode())
                for name, number in self.modules.items()]

    def save(self, directory):
        lines = []
        for frame, offset in self.frames.items():
            module, callee, function, line = frame.split(":")
            source = f"/src/{function}.c" if line else ""
            lines += [f"module\t{self.modules[module]:02x}\tcomplete",
                      f"frame\t{offset:x}\t{callee}\t{function}\t{source}\t{line or 0}"]
        (directory / "symbols.tsv").write_text("".join(f"{line}\n" for line in lines))


class Thread:
    def __init__(self, number, calls, sites):
        self.number, self.points, self.spans = number, [], []
        self.now, self.ns, self.calls, self.latest = START, 0, 0, bytes(56)
        for call in calls:
            self.add(call, sites.setdefault((number, call.name, call.path), collections.Counter(id=len(sites) + 1)))

    def add(self, call, site):
        began = self.now + round(call.outside * MS)
        self.now = began + round(call.inside * MS)
        self.spans.append((began, self.now))
        self.latest = struct.pack("4QII4iHHI", began, self.now * call.ends, call.sent, 0, site["id"], 0,
                                  NO_PEER, 0, call.peer, 0, CALLS[call.name], 0, 0)
        site.update(count=1)
        while call.ends and (instant := instant_of(len(self.points))) <= self.now:
            inside = instant > began
            self.points.append(struct.pack("QIIiI", self.ns + max(instant - began, 0), self.calls,
                                           site["id"] | INSIDE * inside, call.peer if inside else NO_PEER, 1))
        self.calls += 1
        if call.ends:
            self.ns += self.now - began
            site.update(ns=self.now - began, sent=call.sent, received=call.received)

    def blocks(self, tid):
        fixed = struct.pack("Ii5QII4Q32x", self.number, tid, self.calls, self.ns, 0, 0, 0, 0, 0,
                            (EPOCH + START) // SLOT, len(self.points), EPOCH, self.spans[0][0])
        return [block(MPI_THREAD, fixed + self.latest * 32)] + [
            block(SERIES, struct.pack("II", self.number, at // POINTS_PER_BLOCK) +
                  b"".join(self.points[at:at + POINTS_PER_BLOCK]).ljust(24 * POINTS_PER_BLOCK, b"\0"))
            for at in range(0, len(self.points), POINTS_PER_BLOCK)]


def time_in_any(threads):
    total = reached = 0
    for began, ended in sorted(span for thread in threads for span in thread.spans):
        total += max(ended - max(began, reached), 0)
        reached = max(reached, ended)
    return total


def save_rank(directory, names, rank, size, threads, host="node", main_runs=1, attachment=ATTACHED, channels=()):
    """threads are lists of calls, the main one first. A channel is (peer, tag, sends, bytes, gets, bytes)."""
    sites, pid = {}, 1000 + rank
    has_ended = all(calls[-1].ends for calls in threads)
    threads = [Thread(number, calls, sites) for number, calls in enumerate(threads, 1)]
    end = max(thread.now for thread in threads)
    blocks = [block(LAYER, struct.pack("IIii6Q120s64s", attachment, 0, rank, size, START - SECOND, START,
                                       end * has_ended, end * has_ended, time_in_any(threads), 0, b"Some MPI 1", b""))]
    if attachment == ATTACHED:
        for (thread, name, path), site in sites.items():
            frames = [names.locate(frame) for frame in path.split()]
            blocks.append(block(SITE, struct.pack(
                f"13QIIHHI{len(frames)}Q", site["count"], site["ns"], 0, 0, site["sent"], site["received"], *[0] * 7,
                site["id"], thread, CALLS[name], 0, len(frames), *frames)))
        blocks += [part for thread in threads for part in thread.blocks(pid + 1000 * (thread.number - 1))]
        blocks += [block(CHANNEL, struct.pack("I3i4Q64x", 1, peer, peer, tag, *totals)) for peer, tag, *totals in channels]
    blocks.append(block(THREAD, struct.pack("Ii88x3Q", 1, pid, SECOND, int(main_runs * SECOND), 0)))
    body = b"".join(names.blocks() + blocks)
    header = HEADER.pack(b"FISCOPE", 3, 0, 4096 + len(body), int(has_ended), rank, size, 0, pid, START - SECOND, end,
                         EPOCH, *[0] * 7, host.encode(), b"job", b"tsc", b"", b"perf", b"solver")
    (directory / f"{rank}.fsr").write_bytes(header.ljust(4096, b"\0") + body)


def forge_mpi_job(directory, ranks, options=lambda rank: {}):
    """Each rank is a list of calls, or a tuple of such lists for its threads."""
    names = Names()
    directory.mkdir(exist_ok=True)
    for rank, calls in enumerate(ranks):
        save_rank(directory, names, rank, len(ranks), calls if isinstance(calls, tuple) else [calls], **options(rank))
    names.save(directory)
