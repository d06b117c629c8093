/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/phrases.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_RULES_NAMED 8

struct phrase phrase_of(const char *format, ...)
{
	struct phrase phrase;
	va_list args;

	va_start(args, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, args);
	va_end(args);
	return phrase;
}

void phrase_append(struct phrase *phrase, const char *format, ...)
{
	size_t len = strlen(phrase->text);
	va_list args;

	va_start(args, format);
	vsnprintf(phrase->text + len, sizeof(phrase->text) - len, format, args);
	va_end(args);
}

void rank_list_add_range(struct rank_list *list, int first, int last)
{
	struct rank_range *latest = list->range_count ? &list->ranges[list->range_count - 1] : NULL;

	if (last < first || (latest && last <= latest->last))
		return;
	list->count += (size_t)(last - first) + 1;
	if (latest && latest->last == first - 1)
		latest->last = last;
	else if (list->range_count < ARRAY_SIZE(list->ranges))
		list->ranges[list->range_count++] = (struct rank_range){ first, last };
	else
		list->cut = true;
}

void rank_list_add(struct rank_list *list, int rank)
{
	rank_list_add_range(list, rank, rank);
}

static int rising(const void *left, const void *right)
{
	return compare_u64((uint32_t) * (const int *)left, (uint32_t) * (const int *)right);
}

struct rank_list rank_list_of(const int *ranks, size_t count)
{
	int *sorted = must_calloc(count, sizeof(*sorted));
	struct rank_list list = { 0 };

	for (size_t i = 0; i < count; i++)
		sorted[i] = ranks[i];
	qsort(sorted, count, sizeof(*sorted), rising);
	for (size_t i = 0; i < count; i++)
		rank_list_add(&list, sorted[i]);
	free(sorted);
	return list;
}

struct phrase rank_list_text(const struct rank_list *list)
{
	struct phrase phrase = { "rank" };

	phrase_append(&phrase, "%s", list->count == 1 ? "" : "s");
	for (size_t i = 0; i < list->range_count; i++) {
		phrase_append(&phrase, "%s %d", i ? "," : "", list->ranges[i].first);
		if (list->ranges[i].last > list->ranges[i].first)
			phrase_append(&phrase, "-%d", list->ranges[i].last);
	}
	if (list->cut)
		phrase_append(&phrase, " and more (%s in all)", format_count(list->count).text);
	return phrase;
}

struct phrase phrase_count(uint64_t count, const char *noun)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
	return phrase;
}

struct phrase phrase_others(uint64_t count, const char *noun)
{
	struct phrase phrase = { "" };

	if (count)
		phrase_append(&phrase, " (and %s more %s%s)", format_count(count).text, noun,
			      count == 1 ? "" : "s");
	return phrase;
}

struct phrase phrase_rank(int rank, const char *otherwise)
{
	return rank == NO_RANK ? phrase_of("%s", otherwise) : phrase_of("rank %d", rank);
}

struct phrase phrase_peer(const struct peer *peer)
{
	return phrase_rank(peer->rank, *peer->address.text ? peer->address.text : "any");
}

struct phrase phrase_transfer(unsigned int code, const struct peer *peer)
{
	bool inward = fiscope_op_traits(code) & (FISCOPE_RECV | FISCOPE_READ);
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s", code ? fiscope_op_name(code) : "untracked operation");
	if (peer->rank != NO_RANK || *peer->address.text)
		phrase_append(&phrase, " %s %s", inward ? "from" : "to", phrase_peer(peer).text);
	else if (is_receive(code))
		phrase_append(&phrase, " from any source");
	return phrase;
}

/* fiscope does not link to libfabric, so it names the error codes from 256 on itself. */
struct formatted format_error(int error)
{
	static const char *const own[] = {
		"EOTHER",   "ETOOSMALL", "EOPBADSTATE", "EAVAIL",	"EBADFLAGS", "ENOEQ",
		"EDOMAIN",  "ENOCQ",	 "ECRC",	"ETRUNC",	"ENOKEY",    "ENOAV",
		"EOVERRUN", "ENORX",	 "ENOMR",	"EFIREWALLADDR"
	};
	const char *name = strerrorname_np(error);
	struct formatted result;

	if (error >= FI_ERRNO_OFFSET && error - FI_ERRNO_OFFSET < (int)ARRAY_SIZE(own))
		name = own[error - FI_ERRNO_OFFSET];
	snprintf(result.text, sizeof(result.text), "FI_%s", name ? name : "unknown");
	return result;
}

struct phrase phrase_envelope(const struct mpi_envelope *envelope)
{
	struct phrase phrase = { "" };

	if (!envelope->known)
		return phrase;
	if (envelope->internal)
		phrase_append(&phrase, "%s",
			      envelope->collective ? envelope->collective :
						     "a collective or window");
	else if (envelope->any_tag)
		phrase_append(&phrase, "any tag");
	else
		phrase_append(&phrase, "tag %d", envelope->tag);
	if (envelope->has_source && envelope->source != MPI_ANY)
		phrase_append(&phrase, " from source %d", envelope->source);
	if (envelope->has_communicator && envelope->communicator)
		phrase_append(&phrase, " on a derived communicator");
	else if (envelope->has_communicator)
		phrase_append(&phrase, " on MPI_COMM_WORLD");
	return phrase;
}

struct phrase phrase_tag(const struct mpi_envelope *envelope, uint64_t tag)
{
	struct phrase phrase = { "" };

	if (envelope->known)
		return phrase_envelope(envelope);
	phrase_append(&phrase, "tag 0x%llx", (unsigned long long)tag);
	return phrase;
}

char *rule_names(const struct rules *rules, bool (*test)(const struct reported_rule *rule))
{
	size_t count = 0;
	char *names = NULL, *longer;

	for (size_t i = 0; i < rules->count; i++) {
		if (!test(rules->list[i]) || ++count > MAX_RULES_NAMED)
			continue;
		longer = must_format("%s%s%s", names ? names : "", names ? ", " : "",
				     rules->list[i]->name);
		free(names);
		names = longer;
	}
	if (count <= MAX_RULES_NAMED)
		return names;
	longer = must_format("%s and %s more", names, format_count(count - MAX_RULES_NAMED).text);
	free(names);
	return longer;
}
