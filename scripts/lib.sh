# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# The scripts share these functions, which install what they need and build into build/.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${FISCOPE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fiscope}
# nproc would print OMP_NUM_THREADS, which many clusters' profiles set to 1.
cpus=$(env -u OMP_NUM_THREADS nproc)
# make defines these macros, so tools that compile our sources without it need them.
# shellcheck disable=SC2034
PLACEHOLDERS=(-DHOOK_NAME='""' -DHOOK_DIR='""' -DHOOKS_FROM_BINDIR='""' -DLIBFABRIC_LIBDIR='""'
	-DHELPER_DIR='""' -DHELPERS_FROM_BINDIR='""' -DBINDIR_FROM_HELPERS='""')

# Without these options, Open MPI would not use libfabric at all on one machine.
# shellcheck disable=SC2034
OPEN_MPI_ON_LOOPBACK=(mpirun --oversubscribe --mca pml cm --mca mtl ofi --mca btl self
	--mca mtl_ofi_provider_include 'tcp;ofi_rxm' --mca oob_tcp_if_include lo)

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# need_packages PACKAGE...: installs the Debian packages that are missing.
need_packages() {
	local package missing=()
	if ! command -v apt-get >/dev/null; then
		echo "${0##*/}: not Debian; make sure that you have the equivalents of: $*" >&2
		return
	fi
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	[ "$(id -u)" = 0 ] || command -v sudo >/dev/null ||
		die "ask your administrator to run: apt-get install ${missing[*]}"
	echo "Installing ${missing[*]}" >&2
	{
		as_root apt-get update -qq &&
			as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
				-o DPkg::Lock::Timeout=600 --no-install-recommends "${missing[@]}"
	} >/dev/null || die "could not install ${missing[*]}"
}

# need_package_lists NAME...: the same, for the lists in scripts/packages.
need_package_lists() {
	local packages
	mapfile -t packages < <(cd "$top/scripts/packages" && grep -hv '^#' "$@")
	need_packages "${packages[@]}"
}

# need_conda NAME SPEC...: makes $cache/conda/NAME from conda-forge, where micromamba is installed.
need_conda() {
	local prefix=$cache/conda/$1
	shift
	[ ! -e "$prefix/.complete" ] || return 0
	if ! command -v micromamba >/dev/null; then
		echo "${0##*/}: without micromamba, what needs $* from conda-forge is skipped" >&2
		return
	fi
	echo "Installing $* from conda-forge" >&2
	rm -rf "$prefix"
	micromamba create -q -y -p "$prefix" -c conda-forge "$@" >/dev/null ||
		die "could not install $*"
	touch "$prefix/.complete"
}

# need_unpacked NAME PACKAGE...: unpacks Debian packages in $cache/debian/NAME. Installing these
# would start their services.
need_unpacked() {
	local root=$cache/debian/$1 package
	shift
	[ ! -e "$root/.complete" ] && command -v apt-get >/dev/null || return 0
	echo "Unpacking $*" >&2
	rm -rf "$root"
	mkdir -p "$root"
	(cd "$root" && { apt-get download -qq "$@" || { as_root apt-get update -qq && apt-get download -qq "$@"; }; }) \
		>/dev/null 2>&1 || die "could not download $*"
	for package in "$root"/*.deb; do
		dpkg -x "$package" "$root"
		rm "$package"
	done
	touch "$root/.complete"
}

need_cluster_services() {
	need_unpacked slurm slurmctld slurmd slurm-client
	need_unpacked nfs nfs-kernel-server
}

need_other_libfabrics() {
	need_conda libfabric-1.22 libfabric=1.22.0
	need_conda libfabric-2.6 libfabric=2.6.0
}

need_other_mpis() {
	need_conda mpich mpich=5 libfabric=2.6.0
	need_conda openmpi-5 openmpi=5 libfabric=2.6.0
	need_conda impi impi_rt=2021.17
	need_conda impi-2021.13 impi_rt=2021.13
}

# quietly LOG COMMAND...: shows the command's output only if it fails.
quietly() {
	local log=$1
	shift
	"$@" >"$log" 2>&1 || {
		tail -n 60 "$log" >&2
		die "failed: $*"
	}
}

# build NAME [CONFIGURE-ARGUMENT...]: builds in build/NAME and installs in build/NAME/prefix.
build() {
	local dir=$top/build/$1
	shift
	mkdir -p "$dir"
	[ -x "$top/configure" ] || quietly "$dir/autogen.log" "$top/autogen.sh"
	if [ ! -e "$dir/Makefile" ] || [ "$(cat "$dir/arguments" 2>/dev/null)" != "$*" ]; then
		# libtool runs twice as fast under dash as under bash.
		(cd "$dir" && CONFIG_SHELL=/bin/sh quietly configure.log ../../configure --prefix="$dir/prefix" "$@")
		echo "$*" >"$dir/arguments"
	fi
	quietly "$dir/make.log" make -C "$dir" -j"$cpus"
	quietly "$dir/install.log" make -C "$dir" -j"$cpus" install
}

# build_for_tests NAME [PROGRAM...]: NAME is default, asan or tsan. No PROGRAM means all of them.
build_for_tests() {
	local flags programs=("${@:2}")
	case $1 in
	default) flags="-O2 -g" ;;
	asan) flags="-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all" ;;
	tsan) flags="-O1 -g -fsanitize=thread" ;;
	*) die "no build is called $1" ;;
	esac
	build "$1" --enable-werror CFLAGS="$flags"
	quietly "$top/build/$1/tests.log" make -C "$top/build/$1" -j"$cpus" "${programs[@]:-test-programs}"
}
