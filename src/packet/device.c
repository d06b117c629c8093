/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Resolves a rule's device name, and chooses and loads its back end. */

#include <dirent.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "src/nic/scan.h"
#include "src/packet/rules.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define RDMA_CLASS NIC_SYSFS NIC_DEVICES

const struct packet_backend *backend_load(const char *module_dir, enum rule_backend kind,
					  const char **why)
{
	static const char *const unbuilt[BACKEND_COUNT] = {
		[BACKEND_TC] = HAVE_MNL ? NULL : "this fiscope was built without libmnl-dev",
		[BACKEND_VERBS] =
			HAVE_VERBS ? NULL : "this fiscope was built without libibverbs-dev",
		[BACKEND_MLX5] =
			HAVE_MLX5 ?
				NULL :
				"this fiscope was built without the libmlx5 of rdma-core 42 or later",
	};
	const struct packet_backend *backend;
	char path[PATH_MAX];
	void *module;

	if ((*why = unbuilt[kind]))
		return NULL;
	snprintf(path, sizeof(path), "%s/packet-%s.so", module_dir, rule_backend_names[kind]);
	module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	backend = module ? dlsym(module, "fiscope_packet_backend") : NULL;
	if (!backend)
		*why = dlerror();
	return backend;
}

static bool read_netdev(char netdev[IF_NAMESIZE], const char *rdma_device, uint32_t port)
{
	if (read_small_file(netdev, IF_NAMESIZE, RDMA_CLASS "/%s/ports/%u/gid_attrs/ndevs/0",
			    rdma_device, port) > 0)
		return true;
	*netdev = '\0';
	return false;
}

static void find_rdma_device(struct packet_site *site)
{
	DIR *dir = opendir(RDMA_CLASS);
	char netdev[IF_NAMESIZE];

	if (!dir)
		return;
	for (struct dirent *entry; !*site->rdma_device && (entry = readdir(dir));)
		if (read_netdev(netdev, entry->d_name, site->port) && !strcmp(netdev, site->netdev))
			TEXT_COPY(site->rdma_device, entry->d_name);
	closedir(dir);
}

/* udev may have renamed the device, and a container may hide its driver. */
static bool is_driven_by(const char *rdma_device, const char *family)
{
	char link[PATH_MAX], driver[PATH_MAX] = "";

	snprintf(link, sizeof(link), RDMA_CLASS "/%s/device/driver", rdma_device);
	if (readlink(link, driver, sizeof(driver) - 1) > 0)
		return !strncmp(basename(driver), family, strlen(family));
	return !strncmp(rdma_device, family, strlen(family));
}

static enum rdma_driver driver_of(const char *rdma_device)
{
	if (is_driven_by(rdma_device, "mlx5"))
		return DRIVER_MLX5;
	return is_driven_by(rdma_device, "mlx4") ? DRIVER_MLX4 : DRIVER_OTHER;
}

static enum rule_backend choose_backend(const struct packet_site *site, bool named_netdev)
{
	const struct rule_place *place = site->domain->place;

	if (place->backend != BACKEND_AUTO)
		return place->backend;
	if (place->fdb)
		return BACKEND_MLX5;
	if (named_netdev || place->offload || nic_is_software(site->rdma_device))
		return BACKEND_TC;
	return site->driver == DRIVER_MLX5 ? BACKEND_MLX5 : BACKEND_VERBS;
}

bool site_locate(struct packet_site *site)
{
	const struct rule_place *place = site->domain->place;
	bool named_netdev = strlen(place->device) < IF_NAMESIZE && if_nametoindex(place->device);
	const char *why;

	site->direction = place->direction;
	site->port = place->port ? place->port : 1;
	if (named_netdev) {
		TEXT_COPY(site->netdev, place->device);
		find_rdma_device(site);
	} else if (!strchr(place->device, '/')) {
		TEXT_COPY(site->rdma_device, place->device);
		read_netdev(site->netdev, site->rdma_device, site->port);
	}
	site->bypasses_kernel = *site->rdma_device && !nic_is_software(site->rdma_device);
	site->driver = driver_of(site->rdma_device);
	site->kind = choose_backend(site, named_netdev);
	if (site->kind == BACKEND_TC && !*site->netdev)
		return packet_refuse(site, NULL, "there is no such network device");
	if (site->kind != BACKEND_TC && !*site->rdma_device)
		return packet_refuse(site, NULL, "it has no RDMA device");
	site->backend = backend_load(site->owner->module_dir, site->kind, &why);
	return site->backend || packet_refuse(site, NULL, "%s", why);
}
