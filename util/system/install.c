/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/system/install.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/system/mpi.h"
#include "util/system/subprocess.h"

/* Resolves the path relative to the directory, and returns whether it exists. */
static bool resolve(char to[PATH_MAX], const char *dir, const char *path)
{
	char *full = must_format("%s/%s", dir, path);
	bool found = realpath(full, to);

	free(full);
	return found;
}

/* An installed tree may have been moved, so its parts are found relative to the executable. */
static void locate(char dir[PATH_MAX], const char *from_bindir, const char *as_configured)
{
	char self[PATH_MAX], bindir[PATH_MAX];

	if (realpath("/proc/self/exe", self)) {
		bool is_helper;

		*strrchr(self, '/') = '\0';
		is_helper = resolve(bindir, self, BINDIR_FROM_HELPERS) &&
			    resolve(dir, bindir, HELPERS_FROM_BINDIR) && !strcmp(dir, self);
		if (resolve(dir, is_helper ? bindir : self, from_bindir))
			return;
	}
	text_copy(dir, PATH_MAX, as_configured);
}

const char *install_hook_dir(void)
{
	static char dir[PATH_MAX];

	if (!*dir)
		locate(dir, HOOKS_FROM_BINDIR, HOOK_DIR);
	return dir;
}

const char *install_helper_dir(void)
{
	static char dir[PATH_MAX];

	if (!*dir)
		locate(dir, HELPERS_FROM_BINDIR, HELPER_DIR);
	return dir;
}

void install_list_providers(const char *dir, glob_t *found)
{
	char *pattern = must_format("%s/*-fi.so", dir);

	*found = (glob_t){ 0 };
	glob(pattern, 0, NULL, found);
	free(pattern);
}

static bool holds_providers(const char *dir)
{
	glob_t found;
	bool holds;

	install_list_providers(dir, &found);
	holds = found.gl_pathc;
	globfree(&found);
	return holds;
}

static void add_entry(char **path, const char *mark, const char *place)
{
	char *entry = must_format("%s%s", mark, place), *before = *path;

	if (text_list_find(before + (*before == '@'), ':', entry) < 0) {
		*path = must_format("%s%s%s", before, *before ? ":" : "", entry);
		free(before);
	}
	free(entry);
}

static void add_if_useful(char **path, const char *dir, const char *below)
{
	char *full = must_format("%s%s", dir, below), real[PATH_MAX];

	if (realpath(full, real) && holds_providers(real))
		add_entry(path, "", real);
	free(full);
}

/* Adds libfabric's default provider directories, which it skips once FI_PROVIDER_PATH is set. */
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

static void add_each_hook(char **path)
{
	glob_t found;

	install_list_providers(install_hook_dir(), &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		add_entry(path, "+", found.gl_pathv[i]);
	globfree(&found);
}

/* Intel's libfabric needs its own providers in the first directory, and scans no other. */
char *install_provider_path(char *const *command)
{
	const char *users = getenv("FI_PROVIDER_PATH");
	char *intel = mpi_intel_provider_dir(command);
	char *path = must_format("%s", users && *users ? users : intel ? intel : "");

	add_entry(&path, "", install_hook_dir());
	if (intel)
		add_each_hook(&path);
	else if (!names_a_directory(users))
		add_default_places(&path);
	free(intel);
	return path;
}

static void load_and_tell(int fd, const void *arg)
{
	const char *name = arg;
	char *loader = must_format("%s/lib%s-fi.so", install_hook_dir(), name);
	char *module = must_format("%s/../fiscope/%s.so", install_hook_dir(), name);
	const char *problem = dlopen(loader, RTLD_NOW) && dlopen(module, RTLD_NOW) ? "" : dlerror();

	write_all(fd, problem, strlen(problem));
	free(loader);
	free(module);
}

/* This runs in a child, since the libraries under libfabric start threads and catch signals. */
char *install_check_hook(const char *name)
{
	char *problem =
		subprocess_output(&(struct subprocess){ .function = load_and_tell, .arg = name });

	if (problem && *problem)
		return problem;
	free(problem);
	return NULL;
}
