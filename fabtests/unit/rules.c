/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prov/steer/lookup.h"
#include "src/base/heap.h"
#include "src/rules/meter.h"
#include "src/rules/parse.h"

#define ROUNDS 200
#define MAX_RULES 120
#define OPERATIONS 200
#define VALUE_LIMIT 64

static struct rule_set *parse(const char *text)
{
	struct rule_errors errors = { 0 };
	struct rule_set *set = rule_set_parse(text, strlen(text), &errors);

	assert_string_equal(errors.list[0].cause, "");
	return set;
}

static uint64_t below(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 33) % limit;
}

static const enum rule_field fields[] = { FIELD_TAG, FIELD_DATA, FIELD_PEER, FIELD_RANK };

enum test { ABSENT, EQUALS, MASKED, DIFFERS, AT_LEAST, BELOW, EITHER, BETWEEN, TESTS };

/* A rule as the test means it, apart from how the parser and the matcher take it. */
struct reference {
	unsigned int prio;
	bool ends_table;
	struct {
		enum test test;
		unsigned int a;
		unsigned int b;
	} terms[ARRAY_SIZE(fields)];
};

static void invent(struct reference *rule, size_t number, FILE *out)
{
	static const char *const formats[TESTS] = {
		"",	   " %s=%u", " %s=%u/%u", " %s!=%u",
		" %s>=%u", " %s<%u", " %s=%u,%u", " %s=%u..%u",
	};

	rule->prio = (unsigned int)below(4);
	fprintf(out, "rule %zu prio %u match", number, rule->prio);
	for (size_t f = 0; f < ARRAY_SIZE(fields); f++) {
		enum test test = below(2) ? ABSENT : below(2) ? MASKED : (enum test)below(TESTS);
		unsigned int b = (unsigned int)below(VALUE_LIMIT), a = (unsigned int)below(b + 1);

		a = test == MASKED ? a & b : test == BELOW ? a + 1 : a;
		rule->terms[f].test = test;
		rule->terms[f].a = a;
		rule->terms[f].b = b;
		fprintf(out, formats[test], rule_fields[fields[f]].name, a, b);
	}
	rule->ends_table = !below(30);
	fputs(rule->ends_table ? " then miss\n" : " then count\n", out);
}

static bool reference_matches(const struct reference *rule, const struct rule_facts *facts)
{
	for (size_t f = 0; f < ARRAY_SIZE(fields); f++) {
		uint64_t x = facts->values[fields[f]], a = rule->terms[f].a, b = rule->terms[f].b;
		const bool holds[TESTS] = { true,   x == a, (x & b) == a,     x != a,
					    x >= a, x < a,  x == a || x == b, a <= x && x <= b };

		if (!holds[rule->terms[f].test] ||
		    (rule->terms[f].test && !(facts->known & 1U << fields[f])))
			return false;
	}
	return true;
}

static size_t compare_search(const struct rule_set *set, const struct rule_index *index,
			     const struct reference *rules)
{
	struct rule_places found = { 0 };
	struct rule_facts facts = { 0 };
	bool has_ended = false;
	size_t matches = 0;

	for (size_t f = 0; f < ARRAY_SIZE(fields); f++)
		if (below(8))
			rule_facts_set(&facts, fields[f], below(2) ? below(VALUE_LIMIT) : 0);
	assert_true(rule_index_find(index, &facts, &found));
	for (unsigned int prio = 0; prio < 4; prio++) {
		for (size_t i = 0; i < set->rule_count && !has_ended; i++) {
			if (rules[i].prio != prio || !reference_matches(&rules[i], &facts))
				continue;
			assert_true(matches < found.count);
			assert_ptr_equal(set->ops->tables[0]->rules[found.list[matches++]],
					 set->rules[i]);
			has_ended = rules[i].ends_table;
		}
	}
	assert_int_equal(found.count, matches);
	heap_free(found.list);
	return matches;
}

static void matcher_agrees_with_a_plain_search(void **state UNUSED)
{
	size_t most = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct reference rules[MAX_RULES];
		size_t count = 1 + below(MAX_RULES), len;
		char *text;
		FILE *out = open_memstream(&text, &len);
		struct rule_index *index;
		struct rule_set *set;

		for (size_t i = 0; i < count; i++)
			invent(&rules[i], i, out);
		fclose(out);
		set = parse(text);
		index = rule_index_build(set->ops->tables[0]->rules, count);
		for (int i = 0; i < OPERATIONS; i++)
			most = max_u64(most, compare_search(set, index, rules));
		rule_index_free(index);
		rule_set_free(set);
		free(text);
	}
	assert_true(most > MAX_RULES / 4);
}

void fiscope_warn(const char *name, const char *format UNUSED, ...)
{
	fail_msg("%s", name);
}

static struct rule_set *invent_timed_set(uint64_t now)
{
	struct reference unused;
	struct rule_set *set;
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	for (size_t i = 0; i < 10; i++) {
		unsigned int from = (unsigned int)below(OPERATIONS);

		fprintf(out, "rule t%zu match time%s%uns..%uns then count\n", i,
			below(4) ? "=" : "!=", from, from + (unsigned int)below(20));
		fprintf(out, "rule l%zu match len>%zu ep!=%zu peer.rank<%zu then count\n", i, i % 2,
			i % 3, 1 + i % 2);
		invent(&unused, i, out);
	}
	fclose(out);
	set = parse(text);
	free(text);
	for (size_t i = 0; i < set->rule_count; i++)
		set->rules[i]->installed_at = now - below(10);
	return set;
}

static void expect_plain_search(const struct rule_table *table, const struct rule_facts *facts,
				struct matches matches)
{
	size_t count = 0;

	for (uint32_t place = 0; place < table->rule_count; place++) {
		if (!rule_terms_hold(table->rules[place], facts, UINT32_MAX))
			continue;
		assert_true(count < matches.count);
		assert_int_equal(matches.places[count++], place);
		if (table->rules[place]->actions->kind == ACTION_MISS)
			break;
	}
	assert_int_equal(matches.count, count);
}

/* Each transfer differs from the last in one fact at most, so that many come from the cache. */
static void the_cache_follows_every_fact_the_time_and_new_rules(void **state UNUSED)
{
	static const enum rule_field varied[] = { FIELD_LEN,  FIELD_TAG,       FIELD_DATA,
						  FIELD_PEER, FIELD_PEER_RANK, FIELD_ENDPOINT };
	static struct lookup_cache cache;
	struct rule_facts facts = { 0 };
	uint64_t now = 100;

	rule_facts_set(&facts, FIELD_LEN, 0);
	for (int round = 0; round < ROUNDS; round++) {
		struct rule_set *set = invent_timed_set(now);
		const struct rule_table *table = set->ops->tables[0];
		struct lookup lookup;

		assert_true(lookup_build(&lookup, set));
		for (int i = 0; i < 10 * OPERATIONS; i++) {
			enum rule_field field = varied[below(ARRAY_SIZE(varied))];

			rule_facts_set(&facts, field, below(2) ? below(3) : below(VALUE_LIMIT));
			if (field != FIELD_LEN && !below(8))
				facts.known &= ~(1U << field);
			rule_facts_set(&facts, FIELD_TIME, now += !below(10));
			expect_plain_search(table, &facts,
					    lookup_find(&lookup, &cache, table, &facts));
		}
		lookup_free(&lookup);
		rule_set_free(set);
	}
	heap_free(cache.found.list);
}

static bool filter_passes(const char *terms, const struct rule_facts *facts)
{
	struct rule_errors errors = { 0 };
	struct rule *filter = rule_filter_parse(terms, &errors);
	bool passes;

	assert_string_equal(errors.list[0].cause, "");
	passes = rule_filter_passes(filter, facts);
	rule_release(filter);
	return passes;
}

static void terms_mean_what_they_say(void **state UNUSED)
{
	static const char *const true_terms[] = {
		"",
		"op=tsend",
		"OP = FI_TSend , send",
		"op=tx op!=tinject",
		"op=tsenddata, len >= 64k",
		"len=64 KiB and tag = 0x70 / 0xf0",
		"len\xe2\x89\xa4 0.0625M",
		"provider=tcp",
		"provider=\"TCP;ofi_rxm\" domain=l?",
		"provider=verbs,*rxm",
		"time=1500\xc2\xb5s..2 ms",
		"data=0 nth=1 chance=100%",
	};
	static const char *const false_terms[] = {
		"op=send", "op=rx",	 "len>65536",	"tag=7", "peer=0",
		"peer!=0", "time<1.5ms", "provider=tc", "nth>1", "chance=0/5",
	};
	struct fiscope_obj ep = { .provider = "tcp;ofi_rxm", .domain = "lo" };
	struct fiscope_op op = { .code = FISCOPE_OP_TSENDDATA,
				 .obj = &ep,
				 .len = 65536,
				 .tag = 0x77,
				 .addr = FI_ADDR_UNSPEC };
	struct rule_facts facts;

	rule_facts_of(&facts, &op);
	rule_facts_set(&facts, FIELD_TIME, 1500 * NS_PER_US);
	for (size_t i = 0; i < ARRAY_SIZE(true_terms); i++)
		if (!filter_passes(true_terms[i], &facts))
			fail_msg("'%s' should match", true_terms[i]);
	for (size_t i = 0; i < ARRAY_SIZE(false_terms); i++)
		if (filter_passes(false_terms[i], &facts))
			fail_msg("'%s' should not match", false_terms[i]);
}

static void chance_is_fair_and_follows_its_seed(void **state UNUSED)
{
	struct rule_set *one = parse("rule a match chance=1/10 then count");
	struct rule_set *other = parse("rule a match chance=0.1 seed=2 then count");
	const struct rule_facts facts = { 0 };
	size_t hits = 0, both = 0;

	for (uint64_t n = 1; n <= 100000; n++) {
		bool hit = rule_admits(one->rules[0], &facts, n);

		hits += hit;
		both += hit && rule_admits(other->rules[0], &facts, n);
	}
	assert_in_range(hits, 9600, 10400);
	assert_in_range(both, 850, 1150);
	rule_set_free(one);
	rule_set_free(other);
}

static void tables_lead_only_onward(void **state UNUSED)
{
	struct rule_set *set = parse("rule c table C then count\n"
				     "rule b table b then sample 1/2 goto c\n"
				     "rule a then goto B");

	assert_string_equal(set->ops->tables[0]->name, RULE_ROOT_TABLE);
	assert_string_equal(set->ops->tables[1]->name, "b");
	assert_string_equal(set->ops->tables[2]->name, "c");
	rule_set_free(set);
}

static void every_action_reads_a_rate_alike(void **state UNUSED)
{
	/* In bytes a second; 0 if it must be refused. */
	static const struct named_value rates[] = {
		{ "100MBps", 100 << 20 },
		{ "100 MB/s", 100 << 20 },
		{ "100MiBps", 100 << 20 },
		{ "100MiB", 100 << 20 },
		{ "100Mbps", 12500000 },
		{ "100 Mbit/s", 12500000 },
		{ "8kbps", 1000 },
		{ "8kBps", 8192 },
		{ "0.4Tbps", 50000000000 },
		{ "4096", 4096 },
		{ "4096Bps", 4096 },
		{ "2 GBytes/sec", 2ULL << 30 },
		{ "100G", 0 },
		{ "100m", 0 },
		{ "1Gi", 1 << 30 },
		{ "1Gb/s", 0 },
		{ "1gb", 0 },
		{ "1Gib", 0 },
		{ "100mbps", 12500000 },
		{ "100MBPS", 0 },
		{ "9600b/s", 0 },
	};
	static const char *const actions[] = { "link bandwidth=", "meter cir=",
					       "meter cir=1 pir=" };

	for (size_t i = 0; i < ARRAY_SIZE(rates) * ARRAY_SIZE(actions); i++) {
		const struct named_value *rate = &rates[i / ARRAY_SIZE(actions)];
		struct rule_errors errors = { 0 };
		const struct rule_action *action;
		struct rule_set *set;
		char text[64];

		snprintf(text, sizeof(text), "rule a then %s%s", actions[i % ARRAY_SIZE(actions)],
			 rate->name);
		set = rule_set_parse(text, strlen(text), &errors);
		action = set ? set->rules[0]->actions : NULL;
		if (!action && (rate->value || !strstr(errors.list[0].cause, "bits or bytes")))
			fail_msg("%s: %s", text, errors.list[0].cause);
		if (action &&
		    rate->value != (action->kind == ACTION_LINK ?
					    action->link.bandwidth :
					    max_u64(action->meter->cir, action->meter->pir)))
			fail_msg("%s is misread", text);
		rule_set_free(set);
	}
}

struct marking {
	uint64_t ms;
	uint64_t len;
	enum meter_colour colour;
};

static void expect_colours(const char *rule, const struct marking *markings, size_t count)
{
	struct rule_set *set = parse(rule);
	struct meter_charge charge;
	struct meter meter;

	meter_start(&meter, set->rules[0]->actions[0].meter, 0);
	for (const struct marking *marking = markings; marking < markings + count; marking++) {
		uint64_t now = marking->ms * NS_PER_MS;

		meter_mark(&meter, now, marking->len, &charge);
		meter_refund(&meter, &charge);
		if (meter_mark(&meter, now, marking->len, &charge) != marking->colour)
			fail_msg("%s: marking %td", rule, marking - markings);
	}
	rule_set_free(set);
}

#define EXPECT_COLOURS(rule, ...)                                     \
	expect_colours(rule, (const struct marking[]){ __VA_ARGS__ }, \
		       ARRAY_SIZE(((const struct marking[]){ __VA_ARGS__ })))

/* The excess bucket fills only with what spills from the committed one. */
static void single_rate_meter_follows_rfc_2697(void **state UNUSED)
{
	EXPECT_COLOURS("rule m then meter cir=1000 cbs=100 ebs=200", { 0, 100, COLOUR_GREEN },
		       { 0, 200, COLOUR_YELLOW }, { 0, 1, COLOUR_RED }, { 99, 100, COLOUR_RED },
		       { 150, 100, COLOUR_GREEN }, { 150, 51, COLOUR_RED },
		       { 150, 50, COLOUR_YELLOW }, { 9000, 150, COLOUR_YELLOW },
		       { 9000, 100, COLOUR_GREEN });
}

/* Green takes from both buckets, and each fills at its own rate. */
static void two_rate_meter_follows_rfc_2698(void **state UNUSED)
{
	const char *const spellings[] = {
		"rule m then meter cir=1000 cbs=100 pir=3000 pbs=300",
		"rule m then meter cir=8kbit cbs=100 eir=2000B/s ebs=200"
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		EXPECT_COLOURS(spellings[i], { 0, 100, COLOUR_GREEN }, { 0, 200, COLOUR_YELLOW },
			       { 0, 1, COLOUR_RED }, { 10, 31, COLOUR_RED },
			       { 10, 20, COLOUR_YELLOW }, { 10, 10, COLOUR_GREEN },
			       { 10, 1, COLOUR_RED });
}

static void meters_count_operations_and_let_the_oversized_through(void **state UNUSED)
{
	EXPECT_COLOURS("rule m then meter cir=3ops cbs=1", { 0, 9999, COLOUR_GREEN },
		       { 111, 0, COLOUR_RED }, { 222, 0, COLOUR_RED }, { 333, 0, COLOUR_RED },
		       { 334, 0, COLOUR_GREEN });
	EXPECT_COLOURS("rule m then meter cir=1000 cbs=100", { 0, 1000, COLOUR_GREEN },
		       { 999, 1000, COLOUR_RED }, { 1000, 1000, COLOUR_GREEN });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(matcher_agrees_with_a_plain_search),
		cmocka_unit_test(the_cache_follows_every_fact_the_time_and_new_rules),
		cmocka_unit_test(terms_mean_what_they_say),
		cmocka_unit_test(chance_is_fair_and_follows_its_seed),
		cmocka_unit_test(every_action_reads_a_rate_alike),
		cmocka_unit_test(tables_lead_only_onward),
		cmocka_unit_test(single_rate_meter_follows_rfc_2697),
		cmocka_unit_test(two_rate_meter_follows_rfc_2698),
		cmocka_unit_test(meters_count_operations_and_let_the_oversized_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
