/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* srun and MPICH's mpiexec pass the whole environment to remote ranks. Open MPI needs a list. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/run/run.h"

#define LIST_PARAMETER "mca_base_env_list"

static void append(char **list, char separator, const char *name)
{
	char *before = *list;

	if (text_list_find(before, separator, name) >= 0)
		return;
	*list = *before ? must_format("%s%c%s", before, separator, name) : must_format("%s", name);
	free(before);
}

/* Appends the variables that we set, and the user's fiscope settings, to those already listed. */
static char *with_our_names(const struct run *run, const char *listed, char separator)
{
	char *list = must_format("%s", listed ? listed : "");

	for (size_t i = 0; i < run->exported_count; i++)
		append(&list, separator, run->exported[i]);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (getenv(settings[i].name))
			append(&list, separator, settings[i].name);
	if (getenv("FI_PERF_CNTR"))
		append(&list, separator, "FI_PERF_CNTR");
	return list;
}

static void extend(const struct run *run, const char *variable, const char *fallback,
		   char separator)
{
	char *list = with_our_names(run, getenv(variable) ? getenv(variable) : fallback, separator);

	setenv(variable, list, 1);
	free(list);
}

static bool sets_list(const char *dir, const char *file)
{
	static char text[1 << 16];

	read_small_file(text, sizeof(text), "%s/%s", dir ? dir : "", file);
	for (const char *line = text; line; line = strchr(line + 1, '\n'))
		if (!strncmp(line + strspn(line, " \t\n"), LIST_PARAMETER, strlen(LIST_PARAMETER)))
			return true;
	return false;
}

static bool a_file_sets_list(const char *launcher)
{
	const char *slash = strrchr(launcher, '/'), *path = getenv("PATH");
	char *dirs = slash ? must_format("%.*s", (int)(slash - launcher), launcher) :
			     must_format("%s", path ? path : "");
	bool found = sets_list(getenv("HOME"), ".openmpi/mca-params.conf") ||
		     sets_list("/etc/openmpi", "openmpi-mca-params.conf");

	for (char *rest = dirs, *dir; !found && (dir = strsep(&rest, ":"));)
		found = sets_list(dir, "../etc/openmpi-mca-params.conf");
	free(dirs);
	return found;
}

/*
 * Open MPI 4 aborts a job that has both mca_base_env_list and the internal list that -x fills. So
 * our names join mca_base_env_list if it is set, and else the internal list. They are left out if
 * we cannot tell, as when the launcher is hidden in a script.
 */
static void ask_open_mpi_4(struct run *run)
{
	const char *delimiter = getenv("OMPI_MCA_" LIST_PARAMETER "_delimiter");
	char separator = *(delimiter && *delimiter ? delimiter : ";");
	const char *launcher = NULL;

	for (char **word = run->command; *word; word++) {
		if (launcher && !strcmp(*word, LIST_PARAMETER) && word[1]) {
			word[1] = with_our_names(run, word[1], separator);
			return;
		}
		if (text_list_find("mpirun|mpiexec|orterun|oshrun|mpirun.openmpi|mpiexec.openmpi",
				   '|', basename(*word)) >= 0)
			launcher = *word;
	}
	if (getenv("OMPI_MCA_" LIST_PARAMETER))
		extend(run, "OMPI_MCA_" LIST_PARAMETER, NULL, separator);
	else if (launcher && !a_file_sets_list(launcher))
		extend(run, "OMPI_MCA_" LIST_PARAMETER "_internal", NULL, ';');
}

void run_forward_environment(struct run *run)
{
	ask_open_mpi_4(run);
	extend(run, "PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*", ',');
}
