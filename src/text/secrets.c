/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/text/secrets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "src/text/text.h"

#define MASK "***"
#define LONGEST_NAME 127

/* A name belongs to a secret if it contains one of these anywhere. */
static const char *const secret_parts[] = { "password", "passwd",     "passphrase", "secret",
					    "apikey",	"credential", "accesskey",  "privatekey",
					    "authkey",	"authtoken" };
/* These count only as a name's last word, so that --max-tokens and --key-size stay readable. */
static const char secret_words[] =
	"token|key|pass|pwd|pw|auth|authorization|bearer|cookie|creds|psk|sig|signature";

struct output {
	char *text;
	size_t size;
	size_t len;
};

static void put(struct output *out, const char *text, size_t len)
{
	len = min_u64(len, out->size - 1 - out->len);
	memcpy(out->text + out->len, text, len);
	out->len += len;
	out->text[out->len] = '\0';
}

static struct output output_to(char *to, size_t size)
{
	*to = '\0';
	return (struct output){ to, size, 0 };
}

/* Words are separated by punctuation, or begin with a capital as in apiToken. */
static const char *last_word(const char *name)
{
	const char *at = name + strlen(name);

	while (at > name && isalpha((unsigned char)at[-1]) &&
	       !(isupper((unsigned char)*at) && islower((unsigned char)at[-1])))
		at--;
	return at;
}

static bool is_secret_name(const char *start, const char *end)
{
	size_t len = min_u64((size_t)(end - start), LONGEST_NAME);
	char name[LONGEST_NAME + 1];

	memcpy(name, end - len, len);
	while (len && isdigit((unsigned char)name[len - 1]))
		len--;
	name[len] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(secret_parts); i++)
		if (strcasestr(name, secret_parts[i]))
			return true;
	return text_list_find(secret_words, '|', last_word(name)) >= 0;
}

/*
 * Returns whether the text from start to at ends with a secret's name. follower is the next byte.
 */
static bool introduces_secret(const char *start, const char *at, char follower)
{
	const char *name;

	if (follower != '=' && follower != ':' && follower != ' ')
		return false;
	at -= at > start && (at[-1] == '"' || at[-1] == '\'');
	for (name = at;
	     name > start && (isalnum((unsigned char)name[-1]) || strchr("-_.", name[-1]));)
		name--;
	return name < at && (follower != ' ' || *name == '-') && is_secret_name(name, at);
}

/*
 * Returns where the credentials end in a URL whose host part begins at start, or NULL if it has
 * none. A password may hold an unescaped slash, and a truncated text may lack the '@'.
 */
static const char *end_of_credentials(const char *start, const char *end, bool may_be_cut)
{
	const char *space = memchr(start, ' ', (size_t)(end - start));
	size_t len = (size_t)((space ? space : end) - start);
	const char *slash = memchr(start, '/', len);
	size_t host_len = slash ? (size_t)(slash - start) : len;
	const char *at_sign = memrchr(start, '@', host_len), *colon = memchr(start, ':', host_len);

	if (!at_sign && slash && colon && colon + 1 + strspn(colon + 1, "0123456789") != slash)
		at_sign = memrchr(start, '@', len);
	return at_sign ? at_sign : may_be_cut && !slash && !space ? end : NULL;
}

/* Copies up to the first secret, and masks it. Returns where the secret begins, or NULL. */
static const char *put_until_secret(struct output *out, const char *start, const char *end,
				    bool may_be_cut)
{
	for (const char *at = start; at < end && out->len + 1 < out->size;) {
		if (end - at >= 3 && !memcmp(at, "://", 3)) {
			const char *host = end_of_credentials(at + 3, end, may_be_cut);

			put(out, "://" MASK, host ? strlen("://" MASK) : 3);
			at = host ? host : at + 3;
			continue;
		}
		put(out, at, 1);
		if (introduces_secret(start, at, *at) && !(*at == ' ' && !strncmp(at, " --", 3))) {
			put(out, MASK, strlen(MASK));
			return at + 1;
		}
		at++;
	}
	return NULL;
}

void secrets_mask_value(char *to, size_t size, const char *name, const char *value)
{
	struct output out = output_to(to, size);

	if (*value && is_secret_name(name, name + strlen(name)))
		put(&out, MASK, strlen(MASK));
	else
		put_until_secret(&out, value, value + strlen(value), false);
}

void secrets_mask_arguments(char *to, size_t size, const char *arguments, size_t len)
{
	struct output out = output_to(to, size);
	const char *last = arguments + len;
	bool follows_name = false;

	for (const char *word = arguments, *end; word < last; word = end + 1) {
		end = word + strnlen(word, (size_t)(last - word));
		put(&out, " ", word != arguments);
		if (follows_name && strncmp(word, "--", 2) != 0) {
			put(&out, MASK, strlen(MASK));
			follows_name = false;
		} else {
			follows_name = !put_until_secret(&out, word, end, end == last) &&
				       introduces_secret(word, end, ' ');
		}
	}
}

void secrets_mask_line(char *to, size_t size, const char *line)
{
	struct output out = output_to(to, size);
	const char *end = line + strlen(line);
	bool may_be_cut = (size_t)(end - line) + 1 >= size;

	while (line && (line = put_until_secret(&out, line, end, may_be_cut)))
		line = strstr(line, " -");
}
