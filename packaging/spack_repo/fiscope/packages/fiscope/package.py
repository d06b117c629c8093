# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only

import os

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *

# A feature of configure's: what it gives, and the package that it needs.
FEATURES = {
    "babeltrace": ("fiscope timeline", "babeltrace2"),
    "dw": ("Functions and lines in reports", "elfutils"),
    "hwloc": ("NIC choice by numa=local", "hwloc@2:"),
    "mlx5": ("Packet rules through mlx5", "rdma-core@42:"),
    "mnl": ("Packet rules through tc", "libmnl"),
    "ncurses": ("Full-screen fiscope top", "ncurses"),
    "pcap": ("fiscope capture on Soft-RoCE", "libpcap"),
    "verbs": ("Packet rules and capture through verbs", "rdma-core"),
}
DEFAULT_FEATURES = {"dw", "hwloc", "ncurses"}


class Fiscope(AutotoolsPackage):
    """Hooks for libfabric, and a command, that tell where an unmodified MPI job's time went,
    who talked to whom, and why it hung."""

    # The tarball that 'make dist' writes.
    url = f"file://{os.getcwd()}/fiscope-2.0.0.tar.gz"
    manual_download = True

    license("BSD-2-Clause OR GPL-2.0-only")

    version("2.0.0")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("libfabric@1.15:")

    for feature, (gives, needs) in FEATURES.items():
        variant(feature, default=feature in DEFAULT_FEATURES, description=gives)
        depends_on(needs, when=f"+{feature}")

    conflicts("+mlx5", when="~verbs")

    def configure_args(self):
        # Spack has no lttng-ust, and only the tests need cmocka.
        args = [f"--with-libfabric={self.spec['libfabric'].prefix}", "--without-lttng", "--without-cmocka"]
        for feature in FEATURES:
            args += self.with_or_without(feature)
        return args

    def setup_run_environment(self, env):
        # Once FI_PROVIDER_PATH is set, libfabric no longer looks in its own directory.
        libfabric = self.spec["libfabric"].prefix
        for directory in libfabric.lib.libfabric, libfabric.lib64.libfabric:
            if os.path.isdir(directory):
                env.append_path("FI_PROVIDER_PATH", directory)
        env.append_path("FI_PROVIDER_PATH", self.prefix.lib.libfabric)
