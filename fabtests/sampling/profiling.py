# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs MPI programs that time themselves or have a PMPI timer, and writes records with any samples."""

import collections
import struct
from pathlib import Path

from diagnose import forge

HERE = Path(__file__).parent


def mark(source, name):
    """The line that carries this mark."""
    lines = (HERE / source).read_text().splitlines()
    (line,) = [n for n, text in enumerate(lines, 1) if text.rstrip(" */").endswith(f"mark: {name}")]
    return line


def build(mpi, source, *flags):
    return mpi.compile(f"fabtests/sampling/{source}", *flags)


def run(job, mpi, ranks, *command, shape="one-node", **variables):
    """Returns the report and the job's output."""
    done = job.fiscope("run", "--no-report", "-o", job.dir, "--", *mpi.launcher(ranks, shape), *command,
                       **variables)
    return job.report(), done.stdout


def run_workload(job, mpi, ranks, *arguments, **options):
    """Returns the report, and each rank's share by the program's own clock."""
    report, output = run(job, mpi, ranks, build(mpi, "workloads.c"), *arguments, **options)
    return report, {int(rank): float(inside) / float(whole)
                    for rank, inside, whole in map(str.split, output.splitlines())}


class Timer:
    """What timer.c measured: each rank's share, and the count and bytes of all ranks by call."""

    def __init__(self, directory):
        self.shares, self.counts, self.sent = {}, collections.Counter(), collections.Counter()
        for path in directory.iterdir():
            (_, run_seconds), *calls = [line.split() for line in path.read_text().splitlines()]
            self.shares[int(path.name)] = sum(float(call[3]) for call in calls) / float(run_seconds)
            for call, count, sent, _ in calls:
                self.counts[call] += int(count)
                self.sent[call] += int(sent)


def run_timed(job, mpi, ranks, *command, **options):
    times = job.cwd / "timer"
    times.mkdir()
    timer = build(mpi, "timer.c", "-shared", "-fPIC")
    report, _ = run(job, mpi, ranks, "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', timer, *command,
                    TIMER_DIR=times, **options)
    return report, Timer(times)


def share(rank, key="communicating_ns"):
    return rank[key] / rank["profiled_ns"]


def stragglers(report):
    return [rank for found in report["findings"] if found["id"] == "straggler" for rank in found["ranks"]]


def where(site):
    return site["call"], site["line"]


MODULE, STACK, THREAD, SAMPLES = range(17, 21)
OUTSIDE, WORKING, WAITING, RECEIVING, TRANSMITTING = range(1, 6)
SLOT = 10 * forge.MS
EPOCH = 1_700_000_000 * forge.SECOND
CALLS = ["MPI_Init", "MPI_Allreduce", "MPI_Wait", "MPI_Finalize"]


def block_types(path):
    data, types, at = path.read_bytes(), set(), 4096
    while at < struct.unpack_from("Q", data, 16)[0]:
        kind, size = struct.unpack_from("II", data, at)
        types.add(kind)
        at += size
    return types


def add_stacks(record, modules, stacks):
    """A stack is a list of (module, offset), with modules counted from 1."""
    for number, name in enumerate(modules, 1):
        record.blocks.append(forge.block(
            MODULE, struct.pack("II32sQQ", number, 1, bytes([number]), 0, 0) + f"/gone/{name}\0".encode()))
    for number, frames in enumerate(stacks, 1):
        record.blocks.append(forge.block(STACK, struct.pack(
            f"IHH{len(frames)}Q", number, forge.TRECV, len(frames),
            *[module << 48 | offset for module, offset in frames])))


def add_samples(record, samples):
    """A sample is (state, call, peer, share of CPU wait)."""
    end = forge.START + len(samples) * SLOT
    record.blocks.append(forge.block(THREAD, struct.pack(
        "IiQIIQQIIQIIQQ", 1, 1000 + record.rank, (EPOCH + forge.START) // SLOT, 0,
        len(samples), end, end, 2, 0, 0, 0, 0, len(samples), len(samples))))
    words = [struct.pack("IHBB", record.peer_id(peer), CALLS.index(call) + 1, state, round(255 * starved))
             for state, call, peer, starved in samples]
    for index in range(0, len(words), 510):
        record.blocks.append(forge.block(
            SAMPLES, struct.pack("II", 1, index // 510) + b"".join(words[index:index + 510]).ljust(4080, b"\0")))
    return record


def computing(count, starved=0):
    return [(OUTSIDE, "MPI_Allreduce", None, starved)] * count


def waiting(count, peer=None, call="MPI_Allreduce", state=RECEIVING, starved=0):
    return [(state, call, peer, starved)] * count


def forge_job(directory, series, function="solve", add_traffic=lambda record: None, **options):
    """Call N of CALLS is made at solve.c:10N."""
    for rank, samples in enumerate(series):
        # Only before format 3 did samples stand for time in MPI.
        record = forge.Record(rank, len(series), seconds=-(-len(samples) // 100), version=2, **options)
        add_traffic(record)
        add_stacks(record, ["libmpi.so.40", "solver"],
                   [[(1, 8), (2, number), (2, 100)] for number in range(1, len(CALLS) + 1)])
        add_samples(record, samples).save(directory)
    (directory / "symbols.tsv").write_text("module\t02\tcomplete\n" + "".join(
        f"frame\t{number}\t{call}\t{function}\t/src/solve.c\t{10 * number}\n"
        for number, call in enumerate(CALLS, 1)) + "frame\t64\t\tmain\t/src/main.c\t5\n")
