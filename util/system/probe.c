/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/system/probe.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>

#include "util/command/command.h"
#include "util/system/subprocess.h"

#define TIMEOUT_S 120
#define LIBFABRIC "libfabric.so.1"
#define PERF_MODULE "/fiscope/perf.so"

static char *answer_of(void (*ask)(int fd, const void *arg), const void *arg)
{
	return subprocess_output(
		&(struct subprocess){ .function = ask, .arg = arg, .timeout_s = TIMEOUT_S });
}

char *probe_program(const char *const *argv)
{
	return subprocess_output(&(struct subprocess){ .argv = argv, .timeout_s = TIMEOUT_S });
}

/* Loads the libfabric that a job would find, or else the one that fiscope was built with. */
static struct fi_info *list_infos(int fd, uint64_t flags)
{
	void *library = dlopen(LIBFABRIC, RTLD_NOW | RTLD_GLOBAL);
	__typeof__(fi_version) *version = NULL;
	__typeof__(fi_getinfo) *getinfo = NULL;
	struct fi_info *infos = NULL;
	struct link_map *loaded;

	if (!library && *LIBFABRIC_LIBDIR)
		library = dlopen(LIBFABRIC_LIBDIR "/" LIBFABRIC, RTLD_NOW | RTLD_GLOBAL);
	if (!library || !(*(void **)&version = dlsym(library, "fi_version")) ||
	    !(*(void **)&getinfo = dlsym(library, "fi_getinfo")) ||
	    dlinfo(library, RTLD_DI_LINKMAP, &loaded)) {
		dprintf(fd, "problem\t%s\n", dlerror());
		return NULL;
	}
	dprintf(fd, "library\t%s\t%u.%u\n", loaded->l_name, FI_MAJOR(version()),
		FI_MINOR(version()));
	return getinfo(version(), NULL, NULL, flags, NULL, &infos) ? NULL : infos;
}

/* Some providers define their variables only once they have been asked for domains. */
static void list_variables(int fd)
{
	__typeof__(fi_getparams) *getparams = dlsym(RTLD_DEFAULT, "fi_getparams");
	struct fi_param *params;
	int count;

	if (!getparams || getparams(&params, &count))
		return;
	for (int i = 0; i < count; i++)
		dprintf(fd, "variable\t%s\n", params[i].name);
}

static void ask_domains(int fd, const void *without_variable)
{
	if (without_variable)
		unsetenv(without_variable);
	unsetenv("FI_HOOK");
	for (const struct fi_info *info = list_infos(fd, 0); info; info = info->next) {
		const struct fi_device_attr *device = info->nic ? info->nic->device_attr : NULL;

		dprintf(fd, "domain\t%s\t%s\t%s\n", info->fabric_attr->prov_name,
			info->domain_attr->name ? info->domain_attr->name : "",
			device && device->name ? device->name : "");
	}
	list_variables(fd);
}

static int tell_of_module(struct dl_phdr_info *loaded, size_t size UNUSED, void *fd)
{
	const char *found = strstr(loaded->dlpi_name, PERF_MODULE);

	if (found && !strcmp(found, PERF_MODULE))
		dprintf(*(int *)fd, "module\t%s\n", loaded->dlpi_name);
	return 0;
}

/* No fabric is opened, so the hook records nothing. */
static void ask_perf_hook(int fd, const void *provider_path)
{
	setenv("FI_HOOK", "perf", 1);
	if (provider_path)
		setenv("FI_PROVIDER_PATH", provider_path, 1);
	for (const struct fi_info *info = list_infos(fd, FI_PROV_ATTR_ONLY); info;
	     info = info->next)
		dprintf(fd, "provider\t%s\n", info->fabric_attr->prov_name);
	dl_iterate_phdr(tell_of_module, &fd);
}

static void add_domain(struct fabric_probe *probe, struct probed_domain domain)
{
	for (size_t i = 0; i < probe->domain_count; i++)
		if (!strcmp(probe->domains[i].provider, domain.provider) &&
		    !strcmp(probe->domains[i].name, domain.name))
			return;
	*PUSH(probe->domains, probe->domain_count) = domain;
}

static void take_line(struct fabric_probe *probe, char *line)
{
	const char *fields[4];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = line ? strsep(&line, "\t") : "";
	if (!strcmp(fields[0], "problem")) {
		probe->problem = fields[1];
	} else if (!strcmp(fields[0], "library")) {
		probe->path = fields[1];
		probe->version = fields[2];
	} else if (!strcmp(fields[0], "domain")) {
		add_domain(probe, (struct probed_domain){ fields[1], fields[2], fields[3] });
	} else if (!strcmp(fields[0], "variable")) {
		*PUSH(probe->variables, probe->variable_count) = fields[1];
	} else if (!strcmp(fields[0], "module")) {
		probe->perf_module = fields[1];
	} else if (!strcmp(fields[0], "provider")) {
		probe->has_own_perf |= !strcmp(fields[1], "ofi_hook_perf");
	}
}

static void take_answer(struct fabric_probe *probe, char *text)
{
	*probe = (struct fabric_probe){ .text = text };
	while (text)
		take_line(probe, strsep(&text, "\n"));
	if (!probe->path && !probe->problem)
		probe->problem = "it crashed or hung while listing its providers";
}

void probe_domains(struct fabric_probe *probe)
{
	take_answer(probe, answer_of(ask_domains, NULL));
}

void probe_all_domains(struct fabric_probe *probe)
{
	take_answer(probe, answer_of(ask_domains, "FI_PROVIDER"));
}

char *probe_provider_names(const struct fabric_probe *probe)
{
	char *names = NULL;

	for (size_t i = 0; i < probe->domain_count; i++)
		word_list_add(&names, probe->domains[i].provider);
	return names;
}

bool probe_defines(const struct fabric_probe *probe, const char *variable)
{
	for (size_t i = 0; i < probe->variable_count; i++)
		if (!strcmp(probe->variables[i], variable))
			return true;
	return false;
}

void probe_perf_hook(struct fabric_probe *probe, const char *provider_path)
{
	take_answer(probe, answer_of(ask_perf_hook, provider_path));
}

void probe_free(struct fabric_probe *probe)
{
	free(probe->domains);
	free(probe->variables);
	free(probe->text);
}
