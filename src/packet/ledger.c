/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Any process of a job can read the counters of its tc rules, and the report adds the processes up.
 * A ledger file says how much has been reported, so that each frame counts once. It lies in the job
 * directory, or in a node-local one if the job directory is on a network file system, since the
 * periodic refresh must not wait for a file server.
 */

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/job/local_dir.h"
#include "src/packet/rules.h"
#include "src/system/mounts.h"

#define PREFIX_SIZE 48

uint32_t job_id_of(const char *job)
{
	return job ? (uint32_t)hash_bytes(job, strlen(job)) | 1 : 0;
}

/*
 * Returns the ledger's directory, which is job_dir or the buffer 'local', and sets the prefix of
 * the job's file names.
 */
static const char *place_of(const char *job_dir, char local[LOCAL_DIR_SIZE],
			    char prefix[PREFIX_SIZE])
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	snprintf(prefix, PREFIX_SIZE, ".packet-%016llx-%08x-",
		 (unsigned long long)hash_bytes(host, strlen(host)), job_id_of(job_dir));
	if (!dir_is_on_network(job_dir))
		return job_dir;
	local_dir_make(local);
	return local;
}

void ledger_name(struct packet_rules *rules)
{
	char local[LOCAL_DIR_SIZE], prefix[PREFIX_SIZE];

	if (rules->owner->job_is_dir)
		snprintf(rules->ledger, sizeof(rules->ledger), "%s/%s%08x",
			 place_of(rules->owner->job, local, prefix), prefix, rules->id.set);
}

static void claim(struct packet_entry *entry, struct packet_count *shared)
{
	struct packet_count *own = &entry->status->count;

	if (shared && shared->hits > entry->claimed.hits)
		entry->claimed = *shared;
	if (entry->total.hits > entry->claimed.hits) {
		own->hits += entry->total.hits - entry->claimed.hits;
		own->bytes += elapsed(entry->claimed.bytes, entry->total.bytes);
		entry->claimed = entry->total;
		entry->status->counted = true;
	}
	if (shared)
		*shared = entry->claimed;
}

void ledger_claim(struct packet_rules *rules)
{
	size_t size = 2 * rules->status_count * sizeof(struct packet_count), used = 0;
	struct packet_count *counts = calloc(1, size);
	bool shares = false;
	int fd = -1;

	if (!counts)
		return;
	for (size_t i = 0; i < rules->site_count; i++)
		shares |= site_outlives_us(&rules->sites[i]);
	if (shares)
		fd = fd_open(rules->ledger, O_RDWR | O_CREAT | O_NOFOLLOW);
	shares = fd >= 0 && pread(fd, counts, size, 0) >= 0;
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		for (size_t i = 0; i < site->entry_count; i++)
			claim(&site->entries[i], site_outlives_us(site) ? &counts[used++] : NULL);
	if (shares && pwrite(fd, counts, used * sizeof(*counts), 0) < 0)
		packet_add_error(rules->sites, NULL, "its hits may be counted twice: %s: %m",
				 rules->ledger);
	if (fd >= 0)
		close(fd);
	free(counts);
}

bool packet_left_traces(const char *job_dir)
{
	char local[LOCAL_DIR_SIZE], prefix[PREFIX_SIZE];
	DIR *dir = opendir(place_of(job_dir, local, prefix));
	bool found = false;

	if (!dir)
		return false;
	for (struct dirent *entry; !found && (entry = readdir(dir));)
		found = !strncmp(entry->d_name, prefix, strlen(prefix));
	closedir(dir);
	return found;
}
