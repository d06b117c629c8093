/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/system/mpi.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/text/text.h"
#include "util/command/memory.h"

#define LAUNCHERS "mpirun|mpiexec|mpiexec.hydra|orterun|oshrun|mpirun.openmpi|mpiexec.openmpi"
/* This file marks Intel MPI's provider directory, since its libfabric has none built in. */
#define INTEL_PROVIDER "librxm-fi.so"
#define INTEL_PROXY "hydra_bstrap_proxy"
/*
 * Open MPI's default list excludes tcp, which is all that a machine without RDMA has. Without rxm,
 * tcp fails in Open MPI 5 once FI_TCP_IFACE is set.
 */
#define OPEN_MPI_PROVIDERS "cxi,efa,gni,opx,psm2,psm3,verbs,tcp;ofi_rxm"

struct mpi_setting {
	unsigned int families;
	const char *name;
	const char *value;
	bool yields; /* A value that the user has set takes precedence. */
};

static const struct mpi_setting libfabric_settings[] = {
	{ MPI_OPEN_MPI, "OMPI_MCA_pml", "cm", false },
	{ MPI_OPEN_MPI, "OMPI_MCA_mtl", "ofi", false },
	{ MPI_OPEN_MPI, "OMPI_MCA_coll", "^acoll,hcoll,sm,ucc,xhc", true },
	{ MPI_MPICH, "MPIR_CVAR_CH4_NETMOD", "ofi", false },
	{ MPI_MPICH, "MPIR_CVAR_NOLOCAL", "1", false },
	{ MPI_INTEL, "I_MPI_FABRICS", "ofi", false },
	{ MPI_INTEL, "I_MPI_COLL_INTRANODE", "pt2pt", false },
};

char *find_program(const char *name)
{
	if (strchr(name, '/'))
		return access(name, X_OK) ? NULL : must_format("%s", name);
	for (const char *dir = getenv("PATH"), *end; dir && *dir; dir = end + !!*end) {
		char *path;

		end = strchrnul(dir, ':');
		path = must_format("%.*s/%s", (int)(end - dir), dir, name);
		if (end > dir && !access(path, X_OK))
			return path;
		free(path);
	}
	return NULL;
}

bool file_contains(const char *path, const char *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	void *bytes = MAP_FAILED;
	struct stat status;
	bool found;

	if (fd < 0)
		return false;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (bytes == MAP_FAILED)
		return false;
	found = memmem(bytes, (size_t)status.st_size, text, strlen(text));
	munmap(bytes, (size_t)status.st_size);
	return found;
}

/* Returns the real path of the command's launcher, or else of our parent. The caller frees it. */
static char *launcher_of(char *const *command)
{
	char *path = NULL, *real;

	for (; *command && !path; command++)
		if (text_list_find(LAUNCHERS, '|', basename(*command)) >= 0)
			path = find_program(*command);
	if (!path)
		path = must_format("/proc/%d/exe", getppid());
	real = realpath(path, NULL);
	free(path);
	return real ? real : must_format("/");
}

bool mpi_is_open_mpi_4(char *const *command)
{
	char *launcher = launcher_of(command);
	bool is_orte = text_list_find("orterun|orted", '|', basename(launcher)) >= 0;

	free(launcher);
	return is_orte;
}

static bool exists(const char *dir, const char *name)
{
	char *path = must_format("%s/%s", dir, name);
	bool found = !access(path, F_OK);

	free(path);
	return found;
}

static char *providers_below(const char *root)
{
	static const char *const places[] = {
		"opt/mpi/libfabric/lib/prov", "libfabric/lib/prov", "intel64/libfabric/lib/prov",
		"lib/libfabric/prov",	      "lib/prov",	    "lib"
	};
	char *found = NULL;

	for (size_t i = 0; root && !found && i < ARRAY_SIZE(places); i++) {
		char *dir = must_format("%s/%s", root, places[i]);

		if (exists(dir, INTEL_PROVIDER))
			found = realpath(dir, NULL);
		free(dir);
	}
	return found;
}

char *mpi_intel_provider_dir(char *const *command)
{
	const char *internal = getenv("I_MPI_OFI_LIBRARY_INTERNAL");
	char *bin = launcher_of(command), *root, *found = NULL;
	bool is_launcher = text_list_find(LAUNCHERS "|orted|prted|prterun|hydra_pmi_proxy", '|',
					  basename(bin)) >= 0;

	*strrchr(bin, '/') = '\0';
	root = must_format("%s/..", bin);
	if (!internal || text_list_find("0|no|off|disable", '|', internal) < 0) {
		if (exists(bin, INTEL_PROXY))
			found = providers_below(root);
		if (!found && (!is_launcher || exists(bin, INTEL_PROXY)))
			found = providers_below(getenv("I_MPI_ROOT"));
	}
	free(root);
	free(bin);
	return found;
}

static bool any_word_contains(char *const *words, const char *text)
{
	for (; *words; words++)
		if (strstr(*words, text))
			return true;
	return false;
}

/* Open MPI 5 refuses to run with both an include list and an exclude list. */
static bool lists_open_mpi_providers(char *const *command)
{
	return any_word_contains(command, "ofi_provider_") ||
	       any_word_contains(environ, "ofi_provider_include=") ||
	       any_word_contains(environ, "ofi_provider_exclude=");
}

/*
 * Only osc/sm has shared windows, but it then takes every window that is allocated on one node. So
 * it is allowed only if the program refers to MPI_Win_allocate_shared.
 */
static const char *open_mpi_4_windows(char *const *command)
{
	bool shares = false;

	for (; *command && !shares; command++) {
		char *program = find_program(*command);

		shares = file_contains(program ? program : *command, "in_allocate_shared");
		free(program);
	}
	return shares ? "pt2pt,sm" : "pt2pt";
}

void mpi_each_libfabric_setting(unsigned int families, char *const *command,
				void (*set)(const char *name, const char *value, void *arg),
				void *arg)
{
	const char *provider = getenv("FI_PROVIDER");

	for (size_t i = 0; i < ARRAY_SIZE(libfabric_settings); i++) {
		const struct mpi_setting *setting = &libfabric_settings[i];

		if (setting->families & families && !(setting->yields && getenv(setting->name)))
			set(setting->name, setting->value, arg);
	}
	if (families & MPI_OPEN_MPI && !lists_open_mpi_providers(command)) {
		if (!provider || strstr(provider, "tcp"))
			set("OMPI_MCA_mtl_ofi_provider_include", OPEN_MPI_PROVIDERS, arg);
		else
			set("OMPI_MCA_mtl_ofi_provider_exclude", "usnic", arg);
	}
	if (families & MPI_OPEN_MPI_4 && !getenv("OMPI_MCA_osc"))
		set("OMPI_MCA_osc", open_mpi_4_windows(command), arg);
	/* MPICH would otherwise prefer the deprecated sockets provider to tcp. */
	if (families & MPI_MPICH && !provider)
		set("FI_PROVIDER", "^sockets", arg);
}
