/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fabtests/functional/sent_call.h"

#define ELEMENTS 3
#define AREA 256

/* A pointer argument gets an area of its own; zeros are an empty message, vector or entry. */
static uint64_t areas[MOCK_MAX_ARGUMENTS][AREA / sizeof(uint64_t)];
static struct mock_call sent;
static size_t argument_count;

uint64_t sent_call_make_argument(const char *name, bool is_pointer, uint64_t seed)
{
	size_t place = argument_count;

	if (is_pointer && !strstr(name, "context") && !strstr(name, "desc") &&
	    strcmp(name, "buf") != 0)
		return (uintptr_t)areas[place];
	if (strstr(name, "count"))
		return ELEMENTS + place;
	if (!strcmp(name, "len"))
		return LEN;
	return (seed * MOCK_MAX_ARGUMENTS + place + 1) * 0x9e3779b97f4a7c15ULL;
}

void sent_call_add(uint64_t argument)
{
	sent.arguments[argument_count++] = argument;
}

void sent_call_begin(enum fiscope_op_code code, const void *self, ssize_t answer)
{
	sent = (struct mock_call){ .code = code, .self = self };
	argument_count = 0;
	mock->calls = 0;
	mock->answers = 1;
	mock->answer = answer;
}

void sent_call_check(ssize_t ret)
{
	static const uint64_t zeros[sizeof(areas) / sizeof(uint64_t)];

	EXPECT(ret == mock->answer && mock->calls == 1);
	EXPECT(mock->last.code == sent.code && mock->last.self == sent.self);
	EXPECT(!memcmp(mock->last.arguments, sent.arguments, sizeof(sent.arguments)));
	EXPECT(!memcmp(areas, zeros, sizeof(areas)));
}
