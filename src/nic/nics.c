/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Implements libfiscope-nic: the list of ports, and the filters that narrow it. */

#include <errno.h>
#include <stdlib.h>

#include "src/nic/filter.h"
#include "src/text/text.h"

/* Some terms depend on a port's position among the ports that are left. */
struct position {
	size_t nth;
	size_t nth_device;
	bool nearest;
};

int fiscope_nics_open(const char *sysfs, struct fiscope_nics **opened)
{
	struct fiscope_nics *nics = calloc(1, sizeof(*nics));
	int error =
		nics ? nic_scan(sysfs ? sysfs : NIC_SYSFS, &nics->ports, &nics->count) : -ENOMEM;

	if (error) {
		free(nics);
		*opened = NULL;
		return error;
	}
	nics->left = nics->count;
	*opened = nics;
	return 0;
}

void fiscope_nics_close(struct fiscope_nics *nics)
{
	if (!nics)
		return;
	while (nics->filters) {
		struct nic_filter *filter = nics->filters;

		nics->filters = filter->earlier;
		nic_filter_free(filter);
	}
	free(nics->ports);
	free(nics);
}

static bool term_holds(const struct nic_term *term, const struct fiscope_nic *nic,
		       const struct position *position)
{
	switch (term->kind) {
	case NIC_NAME:
		return nic_pattern_matches(&term->pattern, nic->name);
	case NIC_NETDEV:
		return nic_pattern_matches(&term->pattern, nic->netdev);
	case NIC_PORT:
		return nic->port == term->number;
	case NIC_STATE:
		return !strcasecmp(nic->state, term->word);
	case NIC_SPEED:
		return nic->mbps &&
		       (term->at_least ? nic->mbps >= term->number : nic->mbps == term->number);
	case NIC_LINK:
		return !strcmp(nic->link, term->word);
	case NIC_NUMA:
		return term->local ? position->nearest : nic->numa == (int)term->number;
	case NIC_NTH_DEVICE:
		return position->nth_device == term->number;
	default:
		return position->nth == term->number;
	}
}

static bool any_term_holds(const struct nic_filter *filter, enum nic_kind kind,
			   const struct fiscope_nic *nic, const struct position *position)
{
	for (size_t i = 0; i < filter->count; i++)
		if (filter->terms[i].kind == kind && term_holds(&filter->terms[i], nic, position))
			return true;
	return false;
}

/*
 * Returns the distance of the nearest active port, so that a nearer dead port is not chosen
 * instead. If no port is active, the nearest of the others counts.
 */
static uint64_t nearest_distance(const struct fiscope_nics *nics, const uint64_t *distances)
{
	/* Index 1 is for active ports. */
	uint64_t least[2] = { NIC_DISTANCE_UNKNOWN, NIC_DISTANCE_UNKNOWN };

	for (size_t i = 0; i < nics->left; i++) {
		bool active = nic_is_active(&nics->ports[i]);

		if (!nics->ports[i].removed_by)
			least[active] = min_u64(least[active], distances[i]);
	}
	return least[least[true] != NIC_DISTANCE_UNKNOWN];
}

static void apply_kind(struct fiscope_nics *nics, const struct nic_filter *filter,
		       enum nic_kind kind, const uint64_t *distances)
{
	uint64_t nearest = nearest_distance(nics, distances);
	const struct fiscope_nic *previous = NULL;
	struct position position = { 0 };

	for (size_t i = 0; i < nics->left; i++) {
		struct fiscope_nic *nic = &nics->ports[i];

		if (nic->removed_by)
			continue;
		position.nth_device += previous && strcmp(previous->name, nic->name) != 0;
		position.nearest = distances[i] != NIC_DISTANCE_UNKNOWN && distances[i] <= nearest;
		if (!any_term_holds(filter, kind, nic, &position))
			nic->removed_by = filter->reasons[kind];
		position.nth++;
		previous = nic;
	}
}

static int left_first(const void *left, const void *right)
{
	const struct fiscope_nic *a = left, *b = right;
	int by_name = strverscmp(a->name, b->name);

	if (!a->removed_by != !b->removed_by)
		return a->removed_by ? 1 : -1;
	return by_name ? by_name : (a->port > b->port) - (a->port < b->port);
}

static int apply(struct fiscope_nics *nics, const struct nic_filter *filter)
{
	uint64_t *distances = calloc(nics->left + 1, sizeof(*distances));
	int error = distances ? 0 : -ENOMEM;

	if (!error && filter->local)
		error = nic_distances(nics->ports, nics->left, distances, nics->error);
	for (enum nic_kind kind = 0; !error && kind < NIC_KIND_COUNT; kind++)
		if (filter->reasons[kind])
			apply_kind(nics, filter, kind, distances);
	free(distances);
	if (nics->count)
		qsort(nics->ports, nics->count, sizeof(*nics->ports), left_first);
	while (nics->left && nics->ports[nics->left - 1].removed_by)
		nics->left--;
	return error;
}

int fiscope_nics_filter(struct fiscope_nics *nics, const char *text)
{
	struct nic_filter *filter;
	int error;

	*nics->error = '\0';
	error = nic_filter_parse(text ? text : "", &filter, nics->error);
	if (!error) {
		filter->earlier = nics->filters;
		nics->filters = filter;
		error = apply(nics, filter);
	}
	if (error == -ENOMEM)
		TEXT_COPY(nics->error, "out of memory");
	return error ? error : (int)nics->left;
}

const char *fiscope_nics_error(const struct fiscope_nics *nics)
{
	return nics->error;
}

const struct fiscope_nic *fiscope_nics_get(const struct fiscope_nics *nics, size_t n)
{
	return n < nics->left ? &nics->ports[n] : NULL;
}

const struct fiscope_nic *fiscope_nics_removed(const struct fiscope_nics *nics, size_t n)
{
	return n < nics->count - nics->left ? &nics->ports[nics->left + n] : NULL;
}
