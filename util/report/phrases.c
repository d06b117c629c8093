/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/phrases.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#define WIDEST_PROSE 100
#define NARROWEST_PROSE 40
#define BULLET "  * "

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
		phrase_append(&phrase, " and more (%s in all)", words_of_count(list->count).text);
	return phrase;
}

struct phrase phrase_count(uint64_t count, const char *noun)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s %s%s", words_of_count(count).text, noun, count == 1 ? "" : "s");
	return phrase;
}

struct phrase phrase_others(uint64_t count, const char *noun)
{
	struct phrase phrase = { "" };

	if (count)
		phrase_append(&phrase, " (and %s more %s%s)", words_of_count(count).text, noun,
			      count == 1 ? "" : "s");
	return phrase;
}

struct phrase phrase_peer(const struct peer *peer)
{
	struct phrase phrase = { "" };

	if (peer->rank != NO_RANK)
		phrase_append(&phrase, "rank %d", peer->rank);
	else
		phrase_append(&phrase, "%s", *peer->address.text ? peer->address.text : "any");
	return phrase;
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

/* The command does not link to libfabric, whose own codes start at 256. */
struct words words_of_error(int error)
{
	static const char *const own[] = {
		"EOTHER",   "ETOOSMALL", "EOPBADSTATE", "EAVAIL",	"EBADFLAGS", "ENOEQ",
		"EDOMAIN",  "ENOCQ",	 "ECRC",	"ETRUNC",	"ENOKEY",    "ENOAV",
		"EOVERRUN", "ENORX",	 "ENOMR",	"EFIREWALLADDR"
	};
	const char *name = strerrorname_np(error);
	struct words words;

	if (error >= FI_ERRNO_OFFSET && error - FI_ERRNO_OFFSET < (int)ARRAY_SIZE(own))
		name = own[error - FI_ERRNO_OFFSET];
	snprintf(words.text, sizeof(words.text), "FI_%s", name ? name : "unknown");
	return words;
}

struct words words_or_dash(uint64_t value, struct words (*words_of)(uint64_t value))
{
	return value ? words_of(value) : (struct words){ "-" };
}

struct words words_of_moved(unsigned int code, const struct fiscope_tally *tally,
			    bool lengths_unknown)
{
	if (!is_receive(code))
		return words_of_bytes(tally->bytes);
	return lengths_unknown ? (struct words){ "unknown" } : words_of_bytes(tally->received);
}

void json_rank(struct json *json, const char *key, int rank)
{
	if (rank == NO_RANK)
		json_null(json, key);
	else
		json_int(json, key, rank);
}

void json_peer(struct json *json, const struct peer *peer)
{
	json_rank(json, "peer", peer->rank);
	json_string(json, "address", *peer->address.text ? peer->address.text : NULL);
}

void json_received(struct json *json, unsigned int code, const struct fiscope_tally *tally,
		   bool lengths_unknown)
{
	if (is_receive(code) && lengths_unknown)
		json_null(json, "received_bytes");
	else if (is_receive(code))
		json_uint(json, "received_bytes", tally->received);
}

struct words words_of_quantile(const struct histogram *histogram, double share)
{
	if (!histogram)
		return (struct words){ "-" };
	return words_of_ns(share < 1 ? histogram_quantile(histogram, share) : histogram->max);
}

void print_bullet(const char *text, FILE *out)
{
	const char *margin = BULLET;
	size_t room = SIZE_MAX;
	struct winsize window;

	if (!ioctl(fileno(out), TIOCGWINSZ, &window) && window.ws_col >= NARROWEST_PROSE)
		room = min_u64(window.ws_col, WIDEST_PROSE) - strlen(BULLET);
	while (*text) {
		size_t len = strlen(text);
		const char *space = len > room ? memrchr(text, ' ', room + 1) : NULL;

		len = space ? (size_t)(space - text) : len;
		fprintf(out, "%*s%.*s\n", (int)strlen(BULLET), margin, (int)len, text);
		text += len + !!space;
		margin = "";
	}
}
