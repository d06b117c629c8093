# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Publishing over Linux's NFS client and server, in the lab, with nothing to tell perf of NFS."""

import json

from harness import FISCOPE, HOOK_DIR, TOP, Report, program, unpacked
from lab import in_lab, lab  # noqa: F401

# The ranks have another host name, so that the reader has only the export to go by.
JOB = r"""
on_node=(unshare --uts sh -c 'echo far >/proc/sys/kernel/hostname && exec "$@"' sh)
report() { "$fiscope" report --json /mnt/login/job >"$1.json"; }
cd /dev/shm
mkfifo in0 in1 out0 out1
for rank in 0 1; do
    PMI_RANK=$rank FI_HOOK=perf "${on_node[@]}" "$steady" <>in$rank >out$rank &
    pids+=($!)
done
exec 3<out0 4<out1
read -u 3; read -u 4
kill -KILL ${pids[0]}
until report running && grep -q '"killed"' running.json; do sleep 0.5; done
echo >in1; read -u 4
kill -KILL ${pids[1]}; wait
"${on_node[@]}" "$fiscope" collect /mnt/node/job
report collected
cp ./*.json "$OLDPWD"
stat -c '%U %n' /mnt/export/job /mnt/export/job/*
"""


@in_lab
def test_a_job_is_followed_and_collected_with_root_squashed(lab):  # noqa: F811
    out = lab.run("unshare", "--mount", TOP / "fabtests/cluster/with-nfs", "bash", "-ec", JOB, hook=None,
                  PATH=f"{unpacked('nfs')}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin",
                  FI_PROVIDER_PATH=HOOK_DIR, FI_SCOPE_DIR="/mnt/node/job", FI_PERF_INTERVAL=1,
                  FI_PROVIDER="udp", PMI_JOBID="job", fiscope=FISCOPE, steady=program("cluster/steady")).stdout
    for name, states, sends in ("running", ["killed", "running"], 2), ("collected", ["killed"] * 2, 3):
        report = Report(json.loads((lab.cwd / f"{name}.json").read_text()))
        assert [(rank["host"], rank["state"]) for rank in report["ranks"]] == [("far", state) for state in states]
        assert report.op("fi_send")["count"] == sends
    owners, paths = zip(*map(str.split, out.splitlines()))
    assert set(owners) == {"nobody"}
    assert [path[-4:] for path in paths if ".fs" in path] == [".fsn"]
