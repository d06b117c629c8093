/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is masked in command lines and variables, and what stays readable. */

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "src/text/secrets.h"

/* In what was typed, '|' parts the arguments. */
static const char *masked_arguments(const char *typed)
{
	static char masked[256];
	char arguments[256];
	size_t len = strlen(typed) + 1;

	memcpy(arguments, typed, len);
	for (char *bar = arguments; (bar = strchr(bar, '|'));)
		*bar++ = '\0';
	secrets_mask_arguments(masked, sizeof(masked), arguments, len);
	return masked;
}

static void secret_arguments_are_masked(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "app|--password=a b|in.dat", "app --password=*** in.dat" },
		{ "app|--password|-x7|in.dat", "app --password *** in.dat" },
		{ "app|-token|t|--api-key|k|--hfToken=t",
		  "app -token *** --api-key *** --hfToken=***" },
		{ "env|AWS_SECRET_ACCESS_KEY=k|PGPASSWORD=p",
		  "env AWS_SECRET_ACCESS_KEY=*** PGPASSWORD=***" },
		{ "java|-Ddb.passwd2=p|wandb.key=k", "java -Ddb.passwd2=*** wandb.key=***" },
		{ "sh|-c|app --pass p; true|x", "sh -c app --pass *** x" },
		{ "app|-H|Authorization: Bearer t", "app -H Authorization:***" },
		{ "app|{\"token\": \"t\"}|Server=s;Pwd=p", "app {\"token\":*** Server=s;Pwd=***" },
		{ "app|--db=postgres://me:p@ss@host:5432/x",
		  "app --db=postgres://***@host:5432/x" },
		{ "app|https://t@host/r.git,s3://id:a/b@bucket",
		  "app https://***@host/r.git,s3://***@bucket" },
		{ "app|https://host/f?a=1&sig=s", "app https://host/f?a=1&sig=***" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(masked_arguments(cases[i][0]), cases[i][1]);
}

static void other_arguments_stay(void **state UNUSED)
{
	static const char *const cases[] = {
		"--max-tokens=512",
		"--tokenizer gpt2",
		"--key-size=16",
		"--passes=3",
		"--bypass=1",
		"password in.dat",
		"--use-token --fast",
		"tcp://10.0.0.1:80",
		"monkey=1",
		"https://host:8080/a@b",
		"/data/secret/in.dat",
		"",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(masked_arguments(cases[i]), cases[i]);
}

static void a_joined_line_is_masked_up_to_the_next_option(void **state UNUSED)
{
	char masked[64], cut[sizeof("app ftp://me:hunt")];

	secrets_mask_line(masked, sizeof(masked), "app --password=a b -n 4 --token t");
	assert_string_equal(masked, "app --password=*** -n 4 --token ***");
	secrets_mask_line(cut, sizeof(cut), "app ftp://me:hunt");
	assert_string_equal(cut, "app ftp://***");
}

static void a_variable_is_masked_by_its_name_or_its_url(void **state UNUSED)
{
	char masked[64];

	secrets_mask_value(masked, sizeof(masked), "FI_X_AUTH_KEY", "1234");
	assert_string_equal(masked, "***");
	secrets_mask_value(masked, sizeof(masked), "FI_X_KEY_CACHE", "1");
	assert_string_equal(masked, "1");
	secrets_mask_value(masked, sizeof(masked), "FI_X_PROXY", "http://me:p@host");
	assert_string_equal(masked, "http://***@host");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secret_arguments_are_masked),
		cmocka_unit_test(other_arguments_stay),
		cmocka_unit_test(a_joined_line_is_masked_up_to_the_next_option),
		cmocka_unit_test(a_variable_is_masked_by_its_name_or_its_url),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
