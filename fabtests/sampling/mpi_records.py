# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes the MPI layer's records for calls at known times."""

import collections
import functools
import struct

from diagnose import mpi_blocks
from diagnose.forge import HEADER, MS, SECOND, START, block
from diagnose.mpi_blocks import ATTACHED, LATEST_CALLS, NONE, POINT_IS_INSIDE, POINTS_PER_BLOCK, WORLD, call_numbers
from sampling.profiling import EPOCH, MODULE, SLOT, THREAD

CALLS = {f"MPI_{name}": number for name, number in call_numbers().items()}

# A call follows so many milliseconds outside MPI, and lasts so many. Its path is frames of the form
# MODULE:CALLEE:FUNCTION:LINE, innermost first. With ends=False, the record is written during it.
# code divides the time outside: it maps a path, or a state such as "blocked", to milliseconds.
Call = collections.namedtuple("Call", "outside inside name path peer sent ends received is_empty code comm_size",
                              defaults=["MPI_Allreduce", "app::solve:20 app::main:5", NONE, 8, True, 0, False, {}, 0])


def hashed(key):
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15 % 2**64
    return key ^ key >> 32


@functools.cache
def instant_of(point):
    """As mpi_slot_instant() has it, on the process's clock."""
    return START + point * SLOT + hashed(hashed(~((EPOCH + START) // SLOT + point) % 2**64)) % SLOT


@functools.cache
def sampled_index(group, level):
    return sampled_index(2 * group + (hashed(hashed(group) + level) >> 63), level - 1) if level else group


def visits_block(site, visits):
    level = max((len(visits) - 1).bit_length() - 8, 0)
    numbers = (sampled_index(group, level) for group in range(mpi_blocks.VISIT_SAMPLES))
    return mpi_blocks.VISITS(site=site, level=level,
                             visits=b"".join(struct.pack("ff", *visits[n]) for n in numbers if n < len(visits)))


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
    def __init__(self, number, calls, sites, names):
        self.names, self.samples, self.open_samples, self.unsampled = names, [], [], collections.Counter()
        self.visits, self.outside, self.inside, self.previous = collections.defaultdict(list), 0, 0, 0
        self.number, self.points, self.spans = number, [], []
        self.latest_sites = collections.deque(maxlen=LATEST_CALLS - 1)
        self.now, self.ns, self.calls, self.latest = START, 0, 0, b""
        for call in calls:
            self.add(call, sites.setdefault((number, call.name, call.path), collections.Counter(id=len(sites) + 1)))

    def add(self, call, site):
        began = self.now + round(call.outside * MS)
        self.now = began + round(call.inside * MS)
        self.spans.append((began, self.now))
        self.latest = mpi_blocks.OP(began=began, ended=self.now * call.ends, bytes=call.sent, site=site["id"],
                                    destination=NONE, source=call.peer, call=CALLS[call.name])
        site.update(count=1, empty=call.is_empty)
        while call.ends and (instant := instant_of(len(self.points))) <= self.now:
            inside = instant > began
            self.points.append(mpi_blocks.POINT(
                ns=self.ns + max(instant - began, 0), calls=self.calls, site=site["id"] | POINT_IS_INSIDE * inside,
                peer=call.peer if inside else NONE, peer_is_source=1,
                repeats=self.latest_sites.count(site["id"]), gap_us=min(round(call.outside * 1000), 255)))
        self.calls += 1
        self.latest_sites.append(site["id"])
        if call.ends:
            self.ns += self.now - began
            site.update(ns=self.now - began, sent=call.sent, received=call.received)
            self.add_stretch(call, site, began)

    def add_stretch(self, call, totals, ended):
        site, length = totals["id"], round(call.outside * MS)
        totals["first_call"], totals["comm_size"] = totals["first_call"] or ended, call.comm_size
        for code, ms in call.code.items():
            state = mpi_blocks.CPU_STATES.get(code, 0)
            frames = [self.names.locate(frame) for frame in code.split() if ":" in frame]
            count, self.unsampled[state] = divmod(self.unsampled[state] + ms * MS, mpi_blocks.COMPUTING_PERIOD_NS)
            self.open_samples += int(count) * [dict(
                began=ended - length, stretch_ns=length, after=self.previous, before=site, state=state,
                depth=len(frames), frames=struct.pack(f"{len(frames)}Q", *frames))]
        self.outside, self.previous = self.outside + length, site
        if call.name in ("MPI_File_write_at", "MPI_File_read_at"):
            totals.update(outside=self.now - ended)
            return
        self.inside += self.now - ended
        if not call.name.startswith("MPI_I") and not call.is_empty:
            self.visits[site].append((self.outside, self.inside))
            totals.update(outside=self.outside, inside=self.inside)
            self.samples += [mpi_blocks.COMPUTING_SAMPLE(**sample, interval=site, interval_outside_ns=self.outside)
                             for sample in self.open_samples]
            self.outside, self.inside, self.open_samples = 0, 0, []

    def head(self, tid, function_sampling=0):
        return mpi_blocks.THREAD(
            id=self.number, tid=tid, calls=self.calls, ns=self.ns, first_slot=(EPOCH + START) // SLOT,
            points=len(self.points), wall_offset=EPOCH, first_call=self.spans[0][0], latest=self.latest * LATEST_CALLS,
            computing_samples=len(self.samples), function_sampling=function_sampling)

    def blocks(self, tid, function_sampling=0):
        thread, per_block = self.head(tid, function_sampling), mpi_blocks.COMPUTING_PER_BLOCK
        return [thread] + [visits_block(site, visits) for site, visits in self.visits.items() if len(visits) > 1] + [
            mpi_blocks.COMPUTING(thread=self.number, index=at // per_block, samples=b"".join(self.samples[at:at + per_block]))
            for at in range(0, len(self.samples), per_block)] + [
            mpi_blocks.SERIES(thread=self.number, index=at // POINTS_PER_BLOCK,
                              points=b"".join(self.points[at:at + POINTS_PER_BLOCK]))
            for at in range(0, len(self.points), POINTS_PER_BLOCK)]


def site_blocks(names, sites):
    blocks = []
    for (thread, name, path), site in sites.items():
        frames = [names.locate(frame) for frame in path.split()]
        blocks.append(mpi_blocks.SITE(
            struct.pack(f"{len(frames)}Q", *frames), count=site["count"], empty=site["empty"],
            ns=site["ns"], sent_bytes=site["sent"], interval_outside_ns=site["outside"],
            interval_inside_ns=site["inside"], first_call=site["first_call"], comm_size=site["comm_size"],
            received_bytes=site["received"], id=site["id"], thread=thread, call=CALLS[name], depth=len(frames)))
    return blocks


def time_in_any(threads):
    total = reached = 0
    for began, ended in sorted(span for thread in threads for span in thread.spans):
        total += max(ended - max(began, reached), 0)
        reached = max(reached, ended)
    return total


def save_rank(directory, names, rank, size, threads, host="node", main_runs=1, attachment=ATTACHED, channels=(),
              more_blocks=(), lasts_longer=0, function_sampling=0, clock_error=0, main_waits=0, polls=False):
    """threads are lists of calls, the main one first. A channel is (peer, tag, sends, bytes, gets, bytes)."""
    sites, pid = {}, 1000 + rank
    has_ended = all(calls[-1].ends for calls in threads)
    threads = [Thread(number, calls, sites, names) for number, calls in enumerate(threads, 1)]
    end = max(thread.now for thread in threads) + lasts_longer
    blocks = [mpi_blocks.LAYER(attachment=attachment, rank=rank, size=size, init_began=START - SECOND,
                               init_ended=START, finalize_began=end * has_ended, finalize_ended=end * has_ended,
                               inside_ns=time_in_any(threads), library=b"Some MPI 1")]
    if attachment == ATTACHED:
        blocks += site_blocks(names, sites)
        blocks += [part for thread in threads for part in thread.blocks(pid + 1000 * (thread.number - 1), function_sampling)]
        blocks += [mpi_blocks.CHANNEL(comm=WORLD, peer=peer, peer_in_comm=peer, tag=tag, sent=sent, sent_bytes=sent_bytes,
                                      received=received, received_bytes=received_bytes)
                   for peer, tag, sent, sent_bytes, received, received_bytes in channels]
    blocks.append(block(THREAD, struct.pack("Ii88x3Q", 1, pid, SECOND, int(main_runs * SECOND),
                                            int(main_waits * SECOND))))
    body = b"".join([*names.blocks(), *blocks, *more_blocks])
    header = HEADER.pack(b"FISCOPE", 3, 0, 4096 + len(body), int(has_ended), rank, size, 0, pid, START - SECOND, end,
                         EPOCH + clock_error, 0, 0, end * polls, *[0] * 4, host.encode(), b"job", b"tsc", b"", b"perf",
                         b"solver")
    (directory / f"{rank}.fsr").write_bytes(header.ljust(4096, b"\0") + body)


def forge_mpi_job(directory, ranks, options=lambda rank: {}):
    """Each rank is a list of calls, or a tuple of such lists for its threads."""
    names = Names()
    directory.mkdir(exist_ok=True)
    for rank, calls in enumerate(ranks):
        save_rank(directory, names, rank, len(ranks), calls if isinstance(calls, tuple) else [calls], **options(rank))
    names.save(directory)
