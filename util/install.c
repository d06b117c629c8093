/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/install.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/system.h"
#include "src/text.h"
#include "util/command.h"

const char mpi_advice[] =
	"MPI bypasses libfabric between ranks on one node, and some builds always do. To use it:\n"
	"  Open MPI   mpirun --mca pml cm --mca mtl ofi --mca btl self ...\n"
	"             and without RDMA hardware: --mca mtl_ofi_provider_include 'tcp;ofi_rxm'\n"
	"  MPICH      MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 mpiexec ...\n"
	"  Intel MPI  I_MPI_FABRICS=ofi mpiexec ...\n";

/* An installed tree may have been moved, so the hooks are looked for from where we run. */
const char *install_hook_dir(void)
{
	static char dir[PATH_MAX];
	char self[PATH_MAX], *beside;

	if (*dir)
		return dir;
	if (realpath("/proc/self/exe", self)) {
		*strrchr(self, '/') = '\0';
		beside = must_format("%s/%s", self, HOOKS_FROM_BINDIR);
		if (!realpath(beside, dir))
			*dir = '\0';
		free(beside);
	}
	if (!*dir)
		TEXT_COPY(dir, HOOK_DIR);
	return dir;
}

static bool holds_providers(const char *dir)
{
	char *pattern = must_format("%s/*-fi.so", dir);
	glob_t found;
	bool holds = !glob(pattern, GLOB_NOSORT, NULL, &found);

	globfree(&found);
	free(pattern);
	return holds;
}

static void add_if_useful(char **path, const char *dir, const char *below)
{
	char *full = must_format("%s%s", dir, below), real[PATH_MAX];

	if (realpath(full, real) && text_list_find(*path, ':', real) < 0 && holds_providers(real)) {
		char *longer = must_format("%s:%s", *path, real);

		free(*path);
		*path = longer;
	}
	free(full);
}

/* Setting the variable stops libfabric from looking in these places by itself. */
static void add_default_places(char **path)
{
	const char *library_path = getenv("LD_LIBRARY_PATH");
	char *dirs = must_format("%s:%s", library_path ? library_path : "", LIBFABRIC_LIBDIR);
	char *rest = dirs, *dir;
	bool found_libfabric = false;

	while ((dir = strsep(&rest, ":"))) {
		char *library = must_format("%s/libfabric.so.1", dir);

		if (*dir)
			add_if_useful(path, dir, "");
		if (*dir && !found_libfabric && !access(library, F_OK)) {
			add_if_useful(path, dir, "/libfabric");
			found_libfabric = true;
		}
		free(library);
	}
	free(dirs);
}

static bool names_a_directory(const char *path)
{
	for (; path; path = strchr(path, ':') ? strchr(path, ':') + 1 : NULL)
		if (*path && *path != '+' && *path != ':')
			return true;
	return false;
}

char *install_provider_path(void)
{
	const char *users = getenv("FI_PROVIDER_PATH"), *ours = install_hook_dir();
	char *path;

	if (users && text_list_find(users + (*users == '@'), ':', ours) >= 0)
		return must_format("%s", users);
	path = users && *users ? must_format("%s:%s", users, ours) : must_format("%s", ours);
	if (!names_a_directory(users))
		add_default_places(&path);
	return path;
}

static void load_and_tell(const char *name, int fd)
{
	char *loader = must_format("%s/lib%s-fi.so", install_hook_dir(), name);
	char *module = must_format("%s/../fiscope/%s.so", install_hook_dir(), name);
	const char *problem = dlopen(loader, RTLD_NOW) && dlopen(module, RTLD_NOW) ? "" : dlerror();

	write_all(fd, problem, strlen(problem));
	_exit(EXIT_SUCCESS);
}

/* In a child, since the libraries under libfabric start threads and take signals. */
char *install_check_hook(const char *name)
{
	char problem[1024];
	ssize_t len = 0;
	int ends[2];
	pid_t child;

	if (pipe(ends))
		return NULL;
	child = fork();
	if (!child)
		load_and_tell(name, ends[1]);
	close(ends[1]);
	if (child > 0) {
		len = read(ends[0], problem, sizeof(problem));
		waitpid(child, NULL, 0);
	}
	close(ends[0]);
	return len > 0 ? must_format("%.*s", (int)len, problem) : NULL;
}
