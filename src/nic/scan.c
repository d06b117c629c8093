/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/nic/scan.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"

#define MAX_GBPS 1000000
#define MBPS_PER_GBPS 1000

struct listing {
	struct dirent **entries;
	int count; /* The count is a negative errno on failure. */
};

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static struct listing list_dir(const char *dir, const char *below)
{
	struct listing listing = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", dir, below);
	listing.count = scandir(path, &listing.entries, is_visible, versionsort);
	if (listing.count < 0)
		listing.count = -errno;
	return listing;
}

static void free_listing(struct listing listing)
{
	for (int i = 0; i < listing.count; i++)
		free(listing.entries[i]);
	free(listing.entries);
}

/* Returns -1 for anything but a non-negative integer. */
static int number_in(const char *text, int base)
{
	char *end;
	long number = strtol(text, &end, base);

	return end != text && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static int read_number(const char *dir, const char *file)
{
	char text[32];

	read_small_file(text, sizeof(text), "%s/%s", dir, file);
	return number_in(text, 0);
}

const char *nic_parse_gbps(const char *text, uint32_t *mbps)
{
	uint32_t gbps = 0, worth = MBPS_PER_GBPS;

	if (!isdigit((unsigned char)*text))
		return NULL;
	for (; isdigit((unsigned char)*text); text++) {
		gbps = gbps * 10 + (uint32_t)(*text - '0');
		if (gbps > MAX_GBPS)
			return NULL;
	}
	*mbps = gbps * MBPS_PER_GBPS;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text) && (worth /= 10); text++)
			*mbps += worth * (uint32_t)(*text - '0');
	return text;
}

/* The file holds text such as "4: ACTIVE". */
static void read_state(struct fiscope_nic *nic, const char *port_dir)
{
	char text[32];
	const char *name;

	read_small_file(text, sizeof(text), "%s/state", port_dir);
	name = strstr(text, ": ");
	TEXT_COPY(nic->state, name ? name + 2 : NULL);
	for (char *letter = nic->state; *letter; letter++)
		if (*letter >= 'A' && *letter <= 'Z')
			*letter += 'a' - 'A';
	text_make_printable(nic->state);
}

static void read_link(struct fiscope_nic *nic, const char *port_dir)
{
	char text[64];

	read_small_file(text, sizeof(text), "%s/link_layer", port_dir);
	if (!strcmp(text, "InfiniBand"))
		TEXT_COPY(nic->link, "ib");
	else if (!strcmp(text, "Ethernet"))
		TEXT_COPY(nic->link, "eth");
	read_small_file(text, sizeof(text), "%s/rate", port_dir);
	nic_parse_gbps(text, &nic->mbps);
}

/*
 * IPoIB interfaces lie under the PCI function, numbered from 0 in dev_port (dev_id in old kernels).
 */
static void find_netdev_of_function(struct fiscope_nic *nic, const char *device_dir)
{
	struct listing netdevs = list_dir(device_dir, "/device/net");

	for (int i = 0; i < netdevs.count && !*nic->netdev; i++) {
		char dir[PATH_MAX];
		int index;

		snprintf(dir, sizeof(dir), "%s/device/net/%s", device_dir,
			 netdevs.entries[i]->d_name);
		index = read_number(dir, "dev_port");
		if (index <= 0)
			index = read_number(dir, "dev_id");
		if ((index > 0 ? (unsigned int)index : 0) + 1 == nic->port)
			TEXT_COPY(nic->netdev, netdevs.entries[i]->d_name);
	}
	free_listing(netdevs);
}

static void read_netdev(struct fiscope_nic *nic, const char *device_dir, const char *port_dir)
{
	if (read_small_file(nic->netdev, sizeof(nic->netdev), "%s/gid_attrs/ndevs/0", port_dir) <=
		    0 &&
	    read_small_file(nic->netdev, sizeof(nic->netdev), "%s/parent", device_dir) <= 0)
		find_netdev_of_function(nic, device_dir);
	text_make_printable(nic->netdev);
}

/* A software device has its netdev's NUMA node, and a virtio netdev has its parent's. */
static void read_numa(struct fiscope_nic *nic, const char *sysfs, const char *device_dir)
{
	char netdev_dir[PATH_MAX];

	nic->numa = read_number(device_dir, "device/numa_node");
	if (nic->numa >= 0 || !*nic->netdev)
		return;
	snprintf(netdev_dir, sizeof(netdev_dir), "%s/class/net/%s", sysfs, nic->netdev);
	nic->numa = read_number(netdev_dir, "device/numa_node");
	if (nic->numa < 0)
		nic->numa = read_number(netdev_dir, "device/../numa_node");
}

/* A port's rate is that of one link, whereas a bond's speed sums its active links. */
static void read_bond_speed(struct fiscope_nic *nic, const char *sysfs)
{
	char dir[PATH_MAX], links[8];
	int mbps;

	snprintf(dir, sizeof(dir), "%s/class/net/%s", sysfs, nic->netdev);
	if (!*nic->netdev || read_small_file(links, sizeof(links), "%s/bonding/slaves", dir) <= 0)
		return;
	mbps = read_number(dir, "speed");
	if (mbps > 0)
		nic->mbps = (uint32_t)mbps;
}

static int scan_device(const char *sysfs, const char *name, struct fiscope_nic **ports,
		       size_t *count)
{
	char device_dir[PATH_MAX], port_dir[PATH_MAX];
	struct fiscope_nic *grown;
	struct listing numbers;

	snprintf(device_dir, sizeof(device_dir), "%s" NIC_DEVICES "/%s", sysfs, name);
	numbers = list_dir(device_dir, "/ports");
	if (numbers.count <= 0)
		return numbers.count == -ENOMEM ? -ENOMEM : 0;
	grown = reallocarray(*ports, *count + (size_t)numbers.count, sizeof(*grown));
	for (int i = 0; grown && i < numbers.count; i++) {
		int number = number_in(numbers.entries[i]->d_name, 10);
		struct fiscope_nic *nic = &grown[*count];

		if (number < 0)
			continue;
		*nic = (struct fiscope_nic){ .port = (unsigned int)number };
		TEXT_COPY(nic->name, name);
		text_make_printable(nic->name);
		snprintf(port_dir, sizeof(port_dir), "%s/ports/%d", device_dir, number);
		read_state(nic, port_dir);
		read_link(nic, port_dir);
		read_netdev(nic, device_dir, port_dir);
		read_bond_speed(nic, sysfs);
		read_numa(nic, sysfs, device_dir);
		++*count;
	}
	free_listing(numbers);
	if (!grown)
		return -ENOMEM;
	*ports = grown;
	return 0;
}

/* A Slingshot NIC has one port. Its state and speed come from its netdev, as in libfabric. */
static int scan_cxi_device(const char *sysfs, const char *name, struct fiscope_nic **ports,
			   size_t *count)
{
	struct fiscope_nic *grown = reallocarray(*ports, *count + 1, sizeof(*grown)), *nic;
	char dir[PATH_MAX], state[16];
	int mbps;

	if (!grown)
		return -ENOMEM;
	*ports = grown;
	nic = &grown[(*count)++];
	*nic = (struct fiscope_nic){ .port = 1, .link = "cxi" };
	TEXT_COPY(nic->name, name);
	text_make_printable(nic->name);
	snprintf(dir, sizeof(dir), "%s" NIC_CXI_DEVICES "/%s", sysfs, name);
	find_netdev_of_function(nic, dir);
	read_numa(nic, sysfs, dir);
	snprintf(dir, sizeof(dir), "%s" NIC_CXI_DEVICES "/%s/device/net/%s", sysfs, name,
		 nic->netdev);
	text_make_printable(nic->netdev);
	if (read_small_file(state, sizeof(state), "%s/operstate", dir) > 0)
		TEXT_COPY(nic->state, !strcmp(state, "up") || read_number(dir, "carrier") == 1 ?
					      "active" :
					      "down");
	mbps = read_number(dir, "speed");
	nic->mbps = mbps > 0 ? (uint32_t)mbps : 0;
	return 0;
}

static const struct {
	const char *dir;
	int (*scan)(const char *sysfs, const char *name, struct fiscope_nic **ports, size_t *count);
} classes[] = { { NIC_CXI_DEVICES, scan_cxi_device }, { NIC_DEVICES, scan_device } };

int nic_scan(const char *sysfs, struct fiscope_nic **ports, size_t *count)
{
	struct stat status;
	int error = stat(sysfs, &status) ? -errno : 0;

	*ports = NULL;
	*count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(classes) && !error; i++) {
		struct listing devices = list_dir(sysfs, classes[i].dir);

		/* The class's directory is absent on a machine without such devices. */
		if (devices.count < 0 && devices.count != -ENOENT)
			error = devices.count;
		for (int j = 0; j < devices.count && !error; j++)
			error = classes[i].scan(sysfs, devices.entries[j]->d_name, ports, count);
		free_listing(devices);
	}
	if (error) {
		free(*ports);
		*ports = NULL;
		*count = 0;
	}
	return error;
}

bool nic_exists(const char *device)
{
	char path[PATH_MAX];

	for (size_t i = 0; *device && i < ARRAY_SIZE(classes); i++) {
		snprintf(path, sizeof(path), NIC_SYSFS "%s/%s", classes[i].dir, device);
		if (!access(path, F_OK))
			return true;
	}
	return false;
}
