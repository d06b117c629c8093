#!/usr/bin/python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Counts what the ranks of one node do to a shared job directory while they run.

    file_operations.py HOOK_DIR PROGRAM [RANKS [SECONDS [INTERVAL]]]

PROGRAM is fabtests/cluster/steady of a build. The hooks may be those of any release. Opens, closes,
renames and removals come from inotify. Writes come from /proc, and so include node-local ones.
On a busy machine the node backs off, which shows as updates further apart than the interval.
"""

import contextlib
import ctypes
import os
import select
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

IN_CLOSE_WRITE, IN_CLOSE, IN_OPEN, IN_MOVED_FROM, IN_DELETE = 0x8, 0x18, 0x20, 0x40, 0x200
EVENT = struct.Struct("iIII")


class Load(NamedTuple):
    operations: int
    updates: int
    bytes_written: int
    seconds: float


def watch(directory: Path, seconds: float) -> list[int]:
    """Returns the mask of each event."""
    libc, masks = ctypes.CDLL(None), []
    watcher = libc.inotify_init()
    if libc.inotify_add_watch(watcher, bytes(directory), IN_CLOSE | IN_OPEN | IN_MOVED_FROM | IN_DELETE) < 0:
        raise OSError(f"cannot watch {directory}")
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0 and select.select([watcher], [], [], left)[0]:
        events = os.read(watcher, 1 << 16)
        while events:
            _, mask, _, name_length = EVENT.unpack_from(events)
            events = events[EVENT.size + name_length:]
            masks.append(mask)
    os.close(watcher)
    return masks


def publishers(local_dir: Path) -> list[int]:
    """The pids of the agents that publish the spools below a directory."""
    pids = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes().startswith(b"fiscope-agent\0publish\0" + bytes(local_dir) + b"/"):
                pids.append(int(path.parent.name))
    return pids


def total_io(pids: list[int], counter: str) -> int:
    return sum(int(line.split()[1]) for pid in pids
               for line in Path(f"/proc/{pid}/io").read_text().splitlines() if line.startswith(counter))


def measure(hook_dir: Path, program: Path, ranks: int, seconds: float, interval: int) -> Load:
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {
            "FI_HOOK": "perf", "FI_PROVIDER_PATH": str(hook_dir), "FI_PERF_PUBLISH": "always",
            "FI_PERF_INTERVAL": str(interval), "FI_PERF_SUMMARY": "0", "FI_UDP_IFACE": "lo",
            "FI_PROVIDER": "udp", "FI_SCOPE_DIR": f"{scratch}/shared", "FI_SCOPE_LOCAL_DIR": f"{scratch}/node"}
        processes = [subprocess.Popen([program], env=env | {"PMI_RANK": str(rank)},
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE) for rank in range(ranks)]
        try:
            if any(process.stdout.readline() != b"ready\n" for process in processes):
                raise RuntimeError(f"{program} failed")
            time.sleep(2)
            pids = [process.pid for process in processes] + publishers(Path(scratch, "node"))
            writes, written = total_io(pids, "syscw"), total_io(pids, "wchar")
            events = watch(Path(scratch, "shared"), seconds)
            return Load(len(events) + total_io(pids, "syscw") - writes, events.count(IN_CLOSE_WRITE),
                        total_io(pids, "wchar") - written, seconds)
        finally:
            for process in processes:
                process.stdin.close()
            for process in processes:
                process.wait()


def main(hook_dir: str, program: str, ranks: str = "64", seconds: str = "60", interval: str = "5") -> None:
    load = measure(Path(hook_dir).resolve(), Path(program).resolve(), int(ranks), float(seconds), int(interval))
    print(f"{load.updates} updates in {load.seconds:.0f} s")
    for size in (int(ranks), 10000):
        scale = size / int(ranks) / load.seconds
        print(f"{size} ranks: {load.operations * scale:.1f} operations/s, "
              f"{load.bytes_written * scale / 2**20:.3f} MiB/s")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
