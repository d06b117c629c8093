/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/rules/match.h"
#include "src/rules/meter.h"
#include "src/rules/parse.h"

#define ROUNDS 200
#define MOST_RULES 120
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
	fputs(" then count\n", out);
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

static size_t compare_walk(const struct rule_set *set, const struct reference *rules)
{
	struct rule_facts facts = { 0 };
	struct rule_walk walk;
	size_t matches = 0;

	for (size_t f = 0; f < ARRAY_SIZE(fields); f++)
		if (below(8))
			rule_facts_set(&facts, fields[f], below(2) ? below(VALUE_LIMIT) : 0);
	rule_walk_start(&walk, set->ops->tables[0], &facts);
	for (unsigned int prio = 0; prio < 4; prio++) {
		for (size_t i = 0; i < set->rule_count; i++) {
			if (rules[i].prio != prio || !reference_matches(&rules[i], &facts))
				continue;
			assert_ptr_equal(rule_walk_next(&walk), set->rules[i]);
			matches++;
		}
	}
	assert_null(rule_walk_next(&walk));
	return matches;
}

static void matcher_agrees_with_a_plain_search(void **state UNUSED)
{
	size_t most = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct reference rules[MOST_RULES];
		size_t count = 1 + below(MOST_RULES), len;
		char *text;
		FILE *out = open_memstream(&text, &len);
		struct rule_set *set;

		for (size_t i = 0; i < count; i++)
			invent(&rules[i], i, out);
		fclose(out);
		set = parse(text);
		for (int i = 0; i < OPERATIONS; i++)
			most = max_u64(most, compare_walk(set, rules));
		rule_set_free(set);
		free(text);
	}
	assert_true(most > 2 * RULE_WALK_WIDTH);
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
		cmocka_unit_test(terms_mean_what_they_say),
		cmocka_unit_test(chance_is_fair_and_follows_its_seed),
		cmocka_unit_test(tables_lead_only_onward),
		cmocka_unit_test(single_rate_meter_follows_rfc_2697),
		cmocka_unit_test(two_rate_meter_follows_rfc_2698),
		cmocka_unit_test(meters_count_operations_and_let_the_oversized_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
