# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A stranger's hook, built against the installed headers, in a chain with ours."""

import subprocess

import pytest
from harness import LIBFABRICS, PREFIX, TOP, program

EXAMPLE = TOP / "examples/bigsend.c"


def build_hook(directory, source):
    subprocess.run(
        f"cc -std=c11 -Wall -Wextra -Werror -shared -fPIC -o libbigsend-fi.so '{source}' "
        "$(pkg-config --cflags --libs fiscope)", shell=True, check=True, cwd=directory,
        env={"PATH": "/usr/bin:/bin", "PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig"})


def run_with_hook(job, **options):
    return job.fiscope("run", "-o", job.dir, "--hooks", "bigsend", program("common/traffic"),
                       "tcp;ofi_rxm", 3, 1 << 20, "tsend", FI_PROVIDER_PATH=job.cwd, **options)


@pytest.mark.parametrize("libfabric", LIBFABRICS)
def test_the_example_runs_in_a_chain_with_perf(job, libfabric):
    assert len(EXAMPLE.read_text().splitlines()) < 60
    build_hook(job.cwd, EXAMPLE)
    result = run_with_hook(job, libfabric=libfabric)
    assert result.stderr.count("bigsend: fi_tsend of 1048576 bytes over tcp;ofi_rxm\n") == 3
    report = job.report()
    assert (report["counters"], report.op("fi_tsend")["count"]) == ({"big_sends": 3}, 3)


def test_a_hook_from_a_later_abi_is_refused_by_name(job):
    source = job.cwd / "later.c"
    source.write_text(EXAMPLE.read_text().replace("FISCOPE_HOOK_ABI", "FISCOPE_HOOK_ABI + 1"))
    build_hook(job.cwd, source)
    assert "the bigsend hook needs hook ABI" in run_with_hook(job).stderr
    assert job.report().op("fi_tsend")["count"] == 3


@pytest.mark.parametrize("header", sorted(path.name for path in (TOP / "include/fiscope").iterdir()))
def test_each_installed_header_stands_alone(header):
    subprocess.run(["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc", "-",
                    f"-I{PREFIX}/include"], input=f"#include <fiscope/{header}>\n", text=True,
                   check=True)
