/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether the MPI on the path will use libfabric at all. */

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/doctor/doctor.h"
#include "util/doctor/probe.h"

#define TOPIC "MPI"
#define VALUE_SIZE 128

/* The rest of the line that holds the label; "" if none does. */
static void value_after(char *value, const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;

	found = found ? found + strlen(label) : "";
	found += strspn(found, " \t\"");
	text_copy(value, min_u64(VALUE_SIZE, strcspn(found, "\"\n") + 1), found);
}

/* The launcher's own tools, which need not be the first of their names on the path. */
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
	doctor_list(line, assignment);
	free(assignment);
}

static void advise(const char *launcher, unsigned int families)
{
	char *const command[] = { (char *)launcher, NULL };
	char *line = NULL;

	if (mpi_is_open_mpi_4(command))
		families |= MPI_OPEN_MPI_4;
	mpi_each_libfabric_setting(families, command, add_assignment, &line);
	doctor_fix("export %s  # or use fiscope run --via-libfabric", line);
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
		doctor_find(VERDICT_WARN, TOPIC, "Open MPI, but the ompi_info beside %s fails",
			    launcher);
		advise(launcher, MPI_OPEN_MPI);
	} else if (*mtl &&
		   (*mtl == '^') == (text_list_find(mtl + (*mtl == '^'), ',', "ofi") >= 0)) {
		doctor_find(VERDICT_WARN, TOPIC,
			    "Open MPI %s will not use libfabric: it is switched off (mtl = %s)",
			    version, mtl);
		advise(launcher, MPI_OPEN_MPI);
	} else if (!strstr(info, "mca:mtl:ofi:")) {
		doctor_find(VERDICT_WARN, TOPIC, "Open MPI %s was built without libfabric",
			    version);
		doctor_fix("use an Open MPI that was configured --with-ofi");
	} else if (strcmp(pml, "cm") != 0 || strcmp(mtl, "ofi") != 0) {
		doctor_find(VERDICT_WARN, TOPIC,
			    "Open MPI %s has libfabric, but may prefer UCX or shared memory",
			    version);
		advise(launcher, MPI_OPEN_MPI);
	} else {
		doctor_find(VERDICT_OK, TOPIC, "Open MPI %s will use libfabric", version);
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
		doctor_find(VERDICT_WARN, TOPIC, "MPICH, but the mpichversion beside %s fails",
			    launcher);
		advise(launcher, MPI_MPICH);
	} else if (!strstr(device, "ofi")) {
		doctor_find(VERDICT_WARN, TOPIC, "MPICH %s was built without libfabric (device %s)",
			    version, device);
		doctor_fix("use an MPICH that was configured --with-device=ch4:ofi");
	} else if (getenv("MPIR_CVAR_CH4_NETMOD") ? !is_set_to("MPIR_CVAR_CH4_NETMOD", "ofi") :
						    !strstr(device, ":ofi")) {
		doctor_find(VERDICT_WARN, TOPIC, "MPICH %s has libfabric, but will use UCX",
			    version);
		advise(launcher, MPI_MPICH);
	} else if (!is_set_to("MPIR_CVAR_NOLOCAL", "1|on|yes|true")) {
		doctor_find(VERDICT_WARN, TOPIC, "MPICH %s will use libfabric only between nodes",
			    version);
		advise(launcher, MPI_MPICH);
	} else {
		doctor_find(VERDICT_OK, TOPIC, "MPICH %s will use libfabric", version);
	}
	free(info);
}

static void check_intel_mpi(const char *launcher)
{
	if (is_set_to("I_MPI_FABRICS", "ofi|ofi:ofi")) {
		doctor_find(VERDICT_OK, TOPIC, "Intel MPI will use libfabric");
		return;
	}
	doctor_find(VERDICT_WARN, TOPIC, "Intel MPI will use libfabric only between nodes");
	advise(launcher, MPI_INTEL);
}

/* The job would load that one, and not the one that was checked above. */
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
		doctor_find(VERDICT_NOTE, TOPIC, "it brings a libfabric of its own: %s", dir);
		*strrchr(dir, '/') = '\0';
		text_quote(quoted, sizeof(quoted), dir);
		doctor_fix("LD_LIBRARY_PATH=%s fiscope doctor  # checks that one too", quoted);
	}
	probe_free(&probe);
	free(checked);
	free(dir);
	free(bundled);
}

void check_mpi(void)
{
	char *launcher = find_program("mpirun"), *banner;

	if (!launcher)
		launcher = find_program("mpiexec");
	if (!launcher) {
		doctor_find(VERDICT_NOTE, TOPIC, "no mpirun or mpiexec on the path");
		doctor_fix("load your site's MPI module, or install openmpi-bin");
		return;
	}
	banner = probe_program((const char *[]){ launcher, "--version", NULL });
	if (banner && (strstr(banner, "Open MPI") || strstr(banner, "OpenRTE"))) {
		check_open_mpi(launcher);
	} else if (banner && strstr(banner, "Intel(R) MPI")) {
		check_intel_mpi(launcher);
	} else if (banner && strstr(banner, "HYDRA")) {
		check_mpich(launcher);
	} else {
		doctor_find(VERDICT_NOTE, TOPIC, "%s is no MPI that fiscope knows", launcher);
		doctor_fix("try a small job under fiscope run, which says if it used no libfabric");
	}
	check_bundled_libfabric(launcher);
	free(banner);
	free(launcher);
}
