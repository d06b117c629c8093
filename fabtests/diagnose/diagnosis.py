# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the tests of the report and its views share."""

import contextlib
import json
import os
import signal
import time

import harness

SCENES = "fabtests/diagnose/scenes.c"
MISUSE = harness.program("diagnose/misuse")
MPI_FAULTS = "fabtests/diagnose/mpi_faults.c"
THREADED_FAULTS = {"cycle_of_workers", "checkpoint_by_worker", "listeners", "late_senders"}
FABRIC_FAULTS = harness.program("diagnose/fabric_faults")
CAUSES = {"all-waiting", "call-failed", "collective-mismatch", "died-first", "error-completion",
          "growth", "stopped-rank", "stuck-in-call", "stuck-transfer", "unreachable-peer",
          "unreceived-messages", "wait-cycle", "waited-on"}


def start_fault(job, mpi, shape, fault, *options, ranks=4, **variables):
    """Starts one of mpi_faults.c under fiscope run, which gets the options."""
    # A call in tail position leaves no frame, and so no line to name.
    program = mpi.compile(MPI_FAULTS, "-D_GNU_SOURCE", "-fno-optimize-sibling-calls")
    # Debian's Open MPI has no other way to put windows on libfabric.
    if (mpi.name, shape) == ("openmpi", "rerouted") and fault not in THREADED_FAULTS:
        variables["OMPI_MCA_osc"] = "pt2pt"
    return job.start(harness.FISCOPE, "run", "--no-report", "-o", job.dir, *options, "--",
                     *mpi.launcher(ranks, shape), program, fault,
                     *["threads"] * (fault in THREADED_FAULTS), hook=None, **variables)


def findings(job, *arguments):
    return {finding["id"]: finding["text"] for finding in job.report(*arguments)["findings"]}


def pending(job, *arguments):
    return json.loads(job.fiscope("pending", "--json", *arguments, job.dir).stdout)


def matrix(report):
    return {(link["from"], link["to"]): (link["count"], link["bytes"]) for link in report["peers"]}


def await_pending(job, condition, records=1):
    """Reads a live job until the condition holds of the output of fiscope pending."""
    harness.wait_until(lambda: len(list(job.dir.glob("*.fs[rn]"))) >= records, 90)
    return harness.wait_until(lambda: condition(state := pending(job)) and state, 90)


def causes(report):
    """The findings that say why a job hung or failed, or that something leaks."""
    return [finding for finding in report["findings"] if finding["id"] in CAUSES]


def await_verdict(job, launcher, ranks):
    """The report of a job that has ended, or whose cause has stopped changing."""
    def look():
        ended = launcher.poll() is not None
        report = job.report()
        seen.append([(cause["id"], cause["ranks"]) for cause in causes(report)])
        # A death is named at once, and a wait for the dead only when it has lasted a second.
        looks = 5 if seen[-1] and seen[-1][0][0] == "died-first" else 2
        if ended or (seen[-1] and seen[-looks:] == [seen[-1]] * looks):
            return report
        time.sleep(0.4)

    seen = [None]
    harness.wait_until(lambda: len(list(job.dir.glob("*.fsr"))) >= ranks, 90)
    return harness.wait_until(look, 60)


def kill_ranks(job):
    """As a scheduler does: all at once, and with no chance to tidy up."""
    for rank in pending(job)["ranks"]:
        with contextlib.suppress(ProcessLookupError):
            if rank["state"] == "running":
                os.kill(rank["pid"], signal.SIGKILL)
    await_pending(job, lambda state: all(rank["state"] != "running" for rank in state["ranks"]))
