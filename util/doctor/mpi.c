/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that the MPI on the path can be profiled, and how much of its traffic libfabric sees. */

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/text/text.h"
#include "util/doctor/checks.h"
#include "util/doctor/verdicts.h"
#include "util/system/install.h"
#include "util/system/mpi.h"
#include "util/system/probe.h"

#define TOPIC "MPI traffic"
#define VALUE_SIZE 128

/* Copies the rest of the line that holds the label, or "" if none does. */
static void value_after(char *value, const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;

	found = found ? found + strlen(label) : "";
	found += strspn(found, " \t\"");
	text_copy(value, min_u64(VALUE_SIZE, strcspn(found, "\"\n") + 1), found);
}

/* Runs a tool from the launcher's directory, since another of its name may be first on the path. */
static char *ask_beside(const char *launcher, const char *tool, const char **argv)
{
	char *path =
		must_format("%.*s/%s", (int)(strrchr(launcher, '/') - launcher), launcher, tool);
	char *answer;

	argv[0] = path;
	answer = probe_program(argv);
	free(path);
	return answer;
}

static void add_assignment(const char *name, const char *value, void *line)
{
	char quoted[VALUE_SIZE], *assignment;

	text_quote(quoted, sizeof(quoted), value);
	assignment = must_format("%s=%s", name, quoted);
	word_list_add(line, assignment);
	free(assignment);
}

static void advise(const char *launcher, unsigned int families)
{
	char *const command[] = { (char *)launcher, NULL };
	char *line = NULL;

	if (mpi_is_open_mpi_4(command))
		families |= MPI_OPEN_MPI_4;
	mpi_each_libfabric_setting(families, command, add_assignment, &line);
	doctor_fix(
		"export %s  # only for rules, or libfabric's view of every message; it slows the job",
		line);
	free(line);
}

static bool is_set_to(const char *variable, const char *values)
{
	const char *value = getenv(variable);

	return value && text_list_find(values, '|', value) >= 0;
}

static void check_open_mpi(const char *launcher)
{
	char *info = ask_beside(launcher, "ompi_info",
				(const char *[]){ NULL, "--parsable", "--all", NULL });
	char version[VALUE_SIZE], mtl[VALUE_SIZE], pml[VALUE_SIZE];

	value_after(version, info, "ompi:version:full:");
	value_after(mtl, info, "mca:mtl:base:param:mtl:value:");
	value_after(pml, info, "mca:pml:base:param:pml:value:");
	if (!info) {
		doctor_report(VERDICT_NOTE, TOPIC, "Open MPI, but the ompi_info beside %s fails",
			      launcher);
		advise(launcher, MPI_OPEN_MPI);
	} else if (*mtl &&
		   (*mtl == '^') == (text_list_find(mtl + (*mtl == '^'), ',', "ofi") >= 0)) {
		doctor_report(VERDICT_NOTE, TOPIC,
			      "Open MPI %s will not use libfabric: it is switched off (mtl = %s)",
			      version, mtl);
		advise(launcher, MPI_OPEN_MPI);
	} else if (!strstr(info, "mca:mtl:ofi:")) {
		doctor_report(VERDICT_NOTE, TOPIC, "Open MPI %s was built without libfabric",
			      version);
		doctor_fix("use an Open MPI that was configured --with-ofi");
	} else if (strcmp(pml, "cm") != 0 || strcmp(mtl, "ofi") != 0) {
		doctor_report(VERDICT_NOTE, TOPIC,
			      "Open MPI %s has libfabric, but may prefer UCX or shared memory",
			      version);
		advise(launcher, MPI_OPEN_MPI);
	} else {
		doctor_report(VERDICT_OK, TOPIC, "Open MPI %s will use libfabric", version);
	}
	free(info);
}

static void check_mpich(const char *launcher)
{
	char *info = ask_beside(launcher, "mpichversion", (const char *[]){ NULL, NULL });
	char version[VALUE_SIZE], device[VALUE_SIZE];

	value_after(version, info, "Version:");
	value_after(device, info, "Device:");
	if (!info) {
		doctor_report(VERDICT_NOTE, TOPIC, "MPICH, but the mpichversion beside %s fails",
			      launcher);
		advise(launcher, MPI_MPICH);
	} else if (!strstr(device, "ofi")) {
		doctor_report(VERDICT_NOTE, TOPIC,
			      "MPICH %s was built without libfabric (device %s)", version, device);
		doctor_fix("use an MPICH that was configured --with-device=ch4:ofi");
	} else if (getenv("MPIR_CVAR_CH4_NETMOD") ? !is_set_to("MPIR_CVAR_CH4_NETMOD", "ofi") :
						    !strstr(device, ":ofi")) {
		doctor_report(VERDICT_NOTE, TOPIC, "MPICH %s has libfabric, but will use UCX",
			      version);
		advise(launcher, MPI_MPICH);
	} else if (!is_set_to("MPIR_CVAR_NOLOCAL", "1|on|yes|true")) {
		doctor_report(VERDICT_NOTE, TOPIC, "MPICH %s will use libfabric only between nodes",
			      version);
		advise(launcher, MPI_MPICH);
	} else {
		doctor_report(VERDICT_OK, TOPIC, "MPICH %s will use libfabric", version);
	}
	free(info);
}

static void check_intel_mpi(const char *launcher)
{
	if (is_set_to("I_MPI_FABRICS", "ofi|ofi:ofi")) {
		doctor_report(VERDICT_OK, TOPIC, "Intel MPI will use libfabric");
		return;
	}
	doctor_report(VERDICT_NOTE, TOPIC, "Intel MPI will use libfabric only between nodes");
	advise(launcher, MPI_INTEL);
}

/* A job loads its MPI's own libfabric, which may not be the one that doctor has checked. */
static void check_bundled_libfabric(const char *launcher)
{
	char *bundled = must_format("%.*s/../lib/libfabric.so.1",
				    (int)(strrchr(launcher, '/') - launcher), launcher);
	char *dir = realpath(bundled, NULL), *checked = NULL, quoted[PATH_MAX];
	struct fabric_probe probe = { 0 };

	if (dir)
		probe_perf_hook(&probe, NULL);
	if (probe.path)
		checked = realpath(probe.path, NULL);
	if (dir && (!checked || strcmp(checked, dir) != 0)) {
		doctor_report(VERDICT_NOTE, TOPIC, "it brings a libfabric of its own: %s", dir);
		*strrchr(dir, '/') = '\0';
		text_quote(quoted, sizeof(quoted), dir);
		doctor_fix("LD_LIBRARY_PATH=%s fiscope doctor  # checks that one too", quoted);
	}
	probe_free(&probe);
	free(checked);
	free(dir);
	free(bundled);
}

static void check_profile(const char *name, const char *launcher)
{
	char *preload = must_format("%s/../fiscope/preload.so", install_hook_dir());

	if (!setting_value(SETTING_PERF_MPI)) {
		doctor_report(VERDICT_WARN, "MPI",
			      "%s, but FI_PERF_MPI=0 leaves its calls unrecorded", name);
		doctor_fix("unset FI_PERF_MPI");
	} else if (access(preload, R_OK) || strpbrk(preload, " :")) {
		doctor_report(
			VERDICT_WARN, "MPI",
			"%s is recorded only if it uses libfabric, since %s cannot be preloaded",
			name, preload);
		doctor_fix("install fiscope again, under a path with no space or colon");
	} else {
		doctor_report(VERDICT_OK, "MPI", "%s; 'fiscope run -- %s ...' profiles it as it is",
			      name, basename(launcher));
	}
	free(preload);
}

void check_mpi(void)
{
	static const struct family {
		const char *banner;
		const char *name;
		void (*check_traffic)(const char *launcher);
	} families[] = {
		{ "Open MPI", "Open MPI", check_open_mpi },
		{ "OpenRTE", "Open MPI", check_open_mpi },
		{ "Intel(R) MPI", "Intel MPI", check_intel_mpi },
		{ "HYDRA", "MPICH", check_mpich },
	};
	char *launcher = find_program("mpirun"), *banner;
	const struct family *family = NULL;

	if (!launcher)
		launcher = find_program("mpiexec");
	if (!launcher) {
		doctor_report(VERDICT_NOTE, "MPI", "no mpirun or mpiexec on the path");
		doctor_fix("load your site's MPI module, or install openmpi-bin");
		return;
	}
	banner = probe_program((const char *[]){ launcher, "--version", NULL });
	for (size_t i = 0; banner && !family && i < ARRAY_SIZE(families); i++)
		family = strstr(banner, families[i].banner) ? &families[i] : NULL;
	if (family) {
		check_profile(family->name, launcher);
		family->check_traffic(launcher);
	} else {
		doctor_report(VERDICT_NOTE, "MPI", "%s is no launcher that fiscope knows",
			      launcher);
		doctor_fix(
			"try a small job under fiscope run, which says what it could not record");
	}
	check_bundled_libfabric(launcher);
	free(banner);
	free(launcher);
}
