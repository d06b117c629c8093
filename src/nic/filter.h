/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NIC_FILTER_H
#define SRC_NIC_FILTER_H

/* The filter language of fiscope-nics(1). */

#include <regex.h>

#include "src/nic/scan.h"

#define NIC_FILTER_LIMIT 4096
#define NIC_MOST_TERMS 64
#define NIC_ERROR_SIZE 512

/* In the order in which they are applied: the last three depend on what the others leave. */
enum nic_kind {
	NIC_NAME,
	NIC_NETDEV,
	NIC_PORT,
	NIC_STATE,
	NIC_SPEED,
	NIC_LINK,
	NIC_NUMA,
	NIC_NTH_DEVICE,
	NIC_NTH,
	NIC_KIND_COUNT,
};

struct nic_term {
	enum nic_kind kind;
	const char *text; /* as written */
	const char *word;
	uint32_t number;
	bool at_least;
	bool local;
	bool has_pattern;
	regex_t pattern;
};

struct nic_filter {
	struct nic_filter *earlier;
	struct nic_term terms[NIC_MOST_TERMS];
	size_t count;
	char *reasons[NIC_KIND_COUNT]; /* all the terms of a kind; NULL if it has none */
	bool local;
	char text[];
};

struct fiscope_nics {
	struct fiscope_nic *ports; /* those that are left come first */
	size_t count;
	size_t left;
	struct nic_filter *filters; /* the latest; removed_by points into them */
	char error[NIC_ERROR_SIZE];
};

/* filter.c. Returns 0, or a negative errno and a message of up to NIC_ERROR_SIZE bytes. */
int nic_filter_parse(const char *text, struct nic_filter **filter, char *error);
void nic_filter_free(struct nic_filter *filter);

/* pattern.c */
/* The length of the text up to a comma that is not inside a pattern's brackets. */
size_t nic_term_length(const char *text);
/* NULL, or why regcomp() must not be given this pattern. */
const char *nic_pattern_problem(const char *pattern);
bool nic_pattern_matches(const regex_t *pattern, const char *text);

/* locality.c. Each port's distance from this process's CPUs. Returns as nic_filter_parse() does. */
#define NIC_DISTANCE_UNKNOWN UINT64_MAX
int nic_distances(const struct fiscope_nic *ports, size_t count, uint64_t *distances, char *error);

#endif
