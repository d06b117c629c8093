# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs the scenarios program, and splits its output by scenario."""

import re

from harness import HOOK_DIR, program

# A hook joins the differential suite here. One that this build lacks is left out.
HOOKS = ["perf", "trace", "steer", "sniff"]
CHAIN = ";".join(hook for hook in HOOKS if (HOOK_DIR / f"lib{hook}-fi.so").exists())
FAST = {"FI_PERF_SAMPLE": 1_000_000, "SCENARIO_FAST": 1}
ROUNDS = 3
LEN = 32

TEST_PLUGINS = ":".join(map(str, [HOOK_DIR, program("mock/.libs"), program("functional/.libs")]))
# Filling the default pools would take most of the time.
SMALL_POOLS = {"FI_UNIVERSE_SIZE": 16, "FI_OFI_RXM_BUFFER_SIZE": 256, "FI_OFI_RXM_MSG_RX_SIZE": 16,
               "FI_OFI_RXM_MSG_TX_SIZE": 16, "FI_SOCKETS_PE_WAITTIME": 0}


def by_scenario(text):
    parts = re.split(r"^== (\w+)\n", text, flags=re.MULTILINE)
    return {name: part.splitlines() for name, part in zip(parts[1::2], parts[2::2])}


def play(job, provider, names, **options):
    """Returns each scenario's transcript and its standard error, as lines."""
    result = job.run(program("functional/scenarios"), provider, *names, FI_PERF_SUMMARY=0,
                     FI_PROVIDER_PATH=TEST_PLUGINS, **SMALL_POOLS, **options)
    # LeakSanitizer misses, in each child, the threads that LTTng started in the parent.
    complaints = re.sub(r"==\d+==Running thread \d+ was not suspended.*\n", "", result.stderr)
    out, err = by_scenario(result.stdout), by_scenario(complaints)
    failed = {name: out[name][-4:] + err[name][:40] for name in names if out[name][-1] != "status 0"}
    assert not failed, "\n".join(f"{name}: " + "\n  ".join(lines) for name, lines in failed.items())
    return out, err
