# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The Slurm epilog, run for each node in turn with the bare environment that slurmd gives it."""

import os
import subprocess

import pytest
from harness import PREFIX

SCRIPT = PREFIX / "libexec/fiscope/slurm-script"


class Site:
    def __init__(self, job, conf_dir=None, more=""):
        self.job, self.own = job, job.cwd / "always" / str(os.geteuid())
        self.records, self.summary = self.own / "7", self.own / "7.txt"
        job.traffic(FI_SCOPE_DIR=self.records / "fiscope-7.0")
        (conf_dir or job.cwd).mkdir(exist_ok=True)
        self.conf = (conf_dir or job.cwd) / "fiscope.conf"
        self.conf.write_text(f"RECORDS={self.own.parent}\nKEEP_DAYS=0\n{more}")

    def end(self, node, nodes, **variables):
        subprocess.run([SCRIPT, "as-user"], check=True, env={
            "SLURM_CONF": self.job.cwd / "slurm.conf", "SLURM_JOB_ID": "7", "SLURMD_NODENAME": node,
            "SLURM_NODELIST": nodes, "FI_SCOPE_LOCAL_DIR": self.job.cwd, **variables})


@pytest.mark.parametrize("nodes, count", [
    ("n1", 1), ("n[08-10]", 3), ("a,b-ib", 2), ("n[1-2,7],r[1-2]gpu[01-03]x,login", 10)])
def test_records_stay_until_the_last_node_has_ended(job, nodes, count):
    site = Site(job)
    for node in range(count):
        assert site.records.exists() and not site.summary.exists()
        site.end(f"node{node}", nodes)
    assert "1 process" in site.summary.read_text() and not site.records.exists()


@pytest.mark.parametrize("nodes, more", [("", ""), ("n[1-", ""), ("n1", "FISCOPE=false"), ("n1", "KEEP_DAYS=a")])
def test_records_stay_when_in_doubt(job, nodes, more):
    site = Site(job, more=more)
    site.end("n1", nodes)
    assert list(site.records.glob("*/*.fsr"))


def test_the_marks_of_an_earlier_run_do_not_count(job):
    site = Site(job)
    site.end("n1", "n[1-2]")
    site.end("n2", "n[1-2]", SLURM_JOB_RESTART_COUNT="1")
    assert site.records.exists()


def test_a_configless_node_finds_the_settings_in_the_installation(job):
    site = Site(job, PREFIX / "etc")
    try:
        site.end("n1", "n1")
    finally:
        site.conf.unlink()
    assert site.summary.exists()
