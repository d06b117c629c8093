/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/text/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_WORD 63

static bool is_continuation(unsigned char byte)
{
	return (byte & 0xc0) == 0x80;
}

void text_copy(char *to, size_t size, const char *from)
{
	size_t len = from ? strnlen(from, size) : 0;

	if (!size)
		return;
	if (len == size)
		for (len--; len && is_continuation((unsigned char)from[len]); len--)
			;
	if (len)
		memcpy(to, from, len);
	to[len] = '\0';
}

/* Returns the length in bytes of the character at text, or 0 if it is not printable. */
static size_t printable_len(const unsigned char *text)
{
	static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	size_t len = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
	uint32_t code = *text & (0x7fU >> len);

	if (*text < 0x80)
		return *text >= ' ' && *text != 0x7f;
	if (*text < 0xc0 || *text > 0xf4)
		return 0;
	for (size_t i = 1; i < len; i++) {
		if (!is_continuation(text[i]))
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code < least[len] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : len;
}

void text_make_printable(char *text)
{
	while (*text) {
		size_t len = printable_len((const unsigned char *)text);

		if (len)
			text += len;
		else
			*text++ = '?';
	}
}

struct printable text_printable(const char *text)
{
	struct printable printable;

	TEXT_COPY(printable.text, text);
	text_make_printable(printable.text);
	return printable;
}

void text_make_file_name(char *text)
{
	for (; *text; text++)
		if (!(isascii(*text) && isalnum((unsigned char)*text)) && !strchr("._-", *text))
			*text = '_';
}

void text_quote(char *to, size_t size, const char *from)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+=:,@";
	size_t len = 0;

	if (*from && !from[strspn(from, plain)]) {
		text_copy(to, size, from);
		return;
	}
	for (to[len++] = '\''; *from && len + TEXT_QUOTED_BYTE + sizeof("'") <= size;) {
		size_t taken = printable_len((const unsigned char *)from);

		if (*from == '\'')
			len = (size_t)(stpcpy(to + len, "'\\''") - to);
		else if (taken)
			len = (size_t)((char *)mempcpy(to + len, from, taken) - to);
		else
			len += (size_t)snprintf(to + len, size - len, "'$'\\%03o''",
						(uint8_t)*from);
		from += taken ? taken : 1;
	}
	text_copy(to + len, size - len, "'");
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[LONGEST_WORD + 1];
	size_t b_len = strlen(b);

	if (strlen(a) > LONGEST_WORD || b_len > LONGEST_WORD)
		return SIZE_MAX;
	for (size_t j = 0; j <= b_len; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_len; j++) {
			bool differ =
				tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
			size_t best = min_u64(diagonal + differ, min_u64(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[b_len];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
	size_t distance = edit_distance(suggestion->typed, word);

	if (distance > max_u64(2, strlen(word) / 3) || distance >= strlen(word))
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}

int text_list_find(const char *list, char separator, const char *word)
{
	size_t len = strlen(word);

	for (int place = 0; list; place++) {
		if (!strncasecmp(list, word, len) && (!list[len] || list[len] == separator))
			return place;
		list = strchr(list, separator);
		if (list)
			list++;
	}
	return -1;
}

static struct stat found_stderr;
static bool had_stderr;

/* A descriptor 2 with FD_CLOEXEC was not inherited: it is a file that replaced a closed stderr. */
__attribute__((constructor)) static void find_stderr(void)
{
	int saved_errno = errno;

	had_stderr = fcntl(STDERR_FILENO, F_GETFD) == 0 && !fstat(STDERR_FILENO, &found_stderr);
	errno = saved_errno;
}

static bool stderr_is_unchanged(void)
{
	struct stat status;

	return had_stderr && !fstat(STDERR_FILENO, &status) &&
	       status.st_dev == found_stderr.st_dev && status.st_ino == found_stderr.st_ino;
}

/* A job whose stderr is a closed pipe must not be killed by our message. */
static void write_without_sigpipe(const char *line, size_t len)
{
	const struct timespec at_once = { 0 };
	struct pollfd reader = { .fd = STDERR_FILENO };
	sigset_t sigpipe, before;

	/* Polling first avoids sigtimedwait(), which a sandbox may forbid. */
	if (poll(&reader, 1, 0) > 0)
		return;
	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
	if (write(STDERR_FILENO, line, len) < 0 && errno == EPIPE && !sigismember(&before, SIGPIPE))
		sigtimedwait(&sigpipe, NULL, &at_once);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void say(const char *format, ...)
{
	char line[2048] = "fiscope: ";
	size_t len = strlen(line);
	int saved_errno = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(line + len, sizeof(line) - len, format, args);
	va_end(args);
	text_make_printable(line);
	len = strlen(line);
	line[len] = '\n';
	if (stderr_is_unchanged())
		write_without_sigpipe(line, len + 1);
	errno = saved_errno;
}
