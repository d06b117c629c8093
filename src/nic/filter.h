/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NIC_FILTER_H
#define SRC_NIC_FILTER_H

/* Parses the filter language of fiscope-nics(1). */

#include <regex.h>

#include "src/nic/scan.h"

#define NIC_FILTER_LIMIT 4096
#define NIC_MAX_TERMS 64
#define NIC_ERROR_SIZE 512

/* Terms apply in this order, since the last three depend on which ports the others leave. */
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
	const char *text; /* This is the term as the user wrote it. */
	const char *word;
	uint32_t number;
	bool at_least;
	bool local;
	bool has_pattern;
	regex_t pattern;
};

struct nic_filter {
	struct nic_filter *earlier;
	struct nic_term terms[NIC_MAX_TERMS];
	size_t count;
	/*
	 * Each string is the text of all the terms of one kind, for a port's removed_by. It is NULL
	 * if there is no such term.
	 */
	char *reasons[NIC_KIND_COUNT];
	bool local;
	char text[];
};

struct fiscope_nics {
	struct fiscope_nic *ports; /* The ports that passed the filters come first. */
	size_t count;
	size_t left;
	struct nic_filter *filters; /* This list keeps the strings that removed_by points at. */
	char error[NIC_ERROR_SIZE];
};

/* Returns 0, or a negative errno and a message of up to NIC_ERROR_SIZE bytes. */
int nic_filter_parse(const char *text, struct nic_filter **filter, char *error);
void nic_filter_free(struct nic_filter *filter);

/* pattern.c */
/* Returns the length of the text up to the first comma outside a pattern's brackets. */
size_t nic_term_length(const char *text);
/* Returns NULL, or the reason why regcomp() must not be given this pattern. */
const char *nic_pattern_problem(const char *pattern);
bool nic_pattern_matches(const regex_t *pattern, const char *text);

/* nic_distances() gives each port's NUMA distance from this process's CPUs, or a negative errno. */
#define NIC_DISTANCE_UNKNOWN UINT64_MAX
int nic_distances(const struct fiscope_nic *ports, size_t count, uint64_t *distances, char *error);

#endif
