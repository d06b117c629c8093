# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the tests of the report and its views share."""

import json

import harness

SCENES = "fabtests/diagnose/scenes.c"
AILMENTS = harness.program("diagnose/ailments")


def findings(job, *arguments):
    return {finding["id"]: finding["text"] for finding in job.report(*arguments)["findings"]}


def pending(job, *arguments):
    return json.loads(job.fiscope("pending", "--json", *arguments, job.dir).stdout)


def matrix(report):
    return {(link["from"], link["to"]): (link["count"], link["bytes"]) for link in report["peers"]}


def await_pending(job, condition, records=1):
    """Reads a live job until the condition holds of the output of fiscope pending."""
    harness.wait_until(lambda: len(list(job.dir.glob("*.fsr"))) >= records, 90)
    return harness.wait_until(lambda: condition(state := pending(job)) and state, 90)
