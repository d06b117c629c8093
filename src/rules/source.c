/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define END_OF_TEXT UINT32_MAX
#define REPLACEMENT 0xfffd
#define LONGEST_CHARACTER 4

static int read_to_end(int fd, size_t room, char **bytes, size_t *len)
{
	for (*len = 0;; room = min_u64(room * 2, RULE_FILE_MAX + 1ULL)) {
		char *grown = realloc(*bytes, room);

		if (!grown)
			return ENOMEM;
		*bytes = grown;
		while (*len < room) {
			ssize_t got = read(fd, grown + *len, room - *len);

			if (!got)
				return 0;
			if (got < 0 && errno != EINTR)
				return errno;
			*len += got > 0 ? (size_t)got : 0;
		}
		if (*len > RULE_FILE_MAX)
			return EFBIG;
	}
}

static char *refuse_file(int error, struct rule_errors *errors)
{
	if (error == EFBIG)
		rule_errors_add(errors, NULL, "the file is over the limit of %u MiB",
				RULE_FILE_MAX >> 20);
	else
		rule_errors_add(errors, NULL, "cannot read the file: %s", strerror(error));
	return NULL;
}

char *rule_fd_read(int fd, size_t *len, struct rule_errors *errors)
{
	struct stat status;
	char *bytes = NULL;
	int error;

	if (fstat(fd, &status))
		return refuse_file(errno, errors);
	if (status.st_size > RULE_FILE_MAX)
		return refuse_file(EFBIG, errors);
	error = read_to_end(fd, max_u64((size_t)status.st_size + 1, 4096), &bytes, len);
	if (error) {
		free(bytes);
		return refuse_file(error, errors);
	}
	bytes[*len] = '\0';
	return bytes;
}

char *rule_file_read(const char *path, size_t *len, struct rule_errors *errors)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *bytes;

	if (fd < 0)
		return refuse_file(errno, errors);
	bytes = rule_fd_read(fd, len, errors);
	close(fd);
	return bytes;
}

static bool skip_mark(struct source *source, const char *mark)
{
	size_t len = strlen(mark);

	if ((size_t)(source->end - source->at) < len || memcmp(source->at, mark, len) != 0)
		return false;
	source->at += len;
	return true;
}

void source_open(struct source *source, const char *bytes, size_t len)
{
	const uint8_t *start = (const uint8_t *)bytes;

	*source = (struct source){ .at = start, .end = start + len };
	if (skip_mark(source, "\xef\xbb\xbf"))
		return;
	/* Without a mark, UTF-16 shows by the zero byte of its first character. */
	if (skip_mark(source, "\xff\xfe") || (len >= 2 && start[0] && !start[1]))
		source->encoding = ENCODING_UTF16_LE;
	else if (skip_mark(source, "\xfe\xff") || (len >= 2 && !start[0] && start[1]))
		source->encoding = ENCODING_UTF16_BE;
}

static uint32_t next_unit(struct source *source)
{
	const uint8_t *at = source->at;

	if (source->end - at < 2) {
		source->at = source->end;
		return REPLACEMENT;
	}
	source->at += 2;
	return source->encoding == ENCODING_UTF16_LE ? at[0] | at[1] << 8 : at[0] << 8 | at[1];
}

static uint32_t next_utf16(struct source *source)
{
	uint32_t high = next_unit(source), low;
	struct source after = *source;

	if (high < 0xd800 || high >= 0xe000)
		return high;
	low = next_unit(&after);
	if (high >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
		return REPLACEMENT;
	*source = after;
	return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* A byte that starts no UTF-8 sequence is taken for Latin-1. */
static uint32_t next_utf8(struct source *source)
{
	uint32_t first = *source->at++;
	size_t more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : 1;
	uint32_t code = first & (0x3fU >> more);

	if (first < 0xc2 || first > 0xf4 || (size_t)(source->end - source->at) < more)
		return first;
	for (size_t i = 0; i < more; i++) {
		if ((source->at[i] & 0xc0) != 0x80)
			return first;
		code = code << 6 | (source->at[i] & 0x3f);
	}
	source->at += more;
	return code < 0x80 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? REPLACEMENT :
										     code;
}

static uint32_t next_code(struct source *source)
{
	if (source->at == source->end)
		return END_OF_TEXT;
	return source->encoding == ENCODING_UTF8 ? next_utf8(source) : next_utf16(source);
}

static bool is_blank(uint32_t code)
{
	return code == '\t' || code == '\v' || code == '\f' || code == 0x1a || code == 0xa0 ||
	       (code >= 0x2000 && code <= 0x200f) || code == 0x202f || code == 0x205f ||
	       code == 0x2060 || code == 0x3000 || code == 0xfeff;
}

/* With one kind of line break, space, quote, hyphen and mu. */
static uint32_t next_character(struct source *source)
{
	uint32_t code = next_code(source);

	if (likely(code >= ' ' && code < 0x7f))
		return code;
	if (code == '\r') {
		struct source after = *source;

		if (next_code(&after) == '\n')
			*source = after;
		return '\n';
	}
	if (code == 0x2028 || code == 0x2029)
		return '\n';
	if (code >= 0x2018 && code <= 0x201e)
		return '"';
	if (code >= 0x2010 && code <= 0x2013)
		return '-';
	if (code == 0x3bc || code == 0x39c)
		return 0xb5;
	return is_blank(code) ? ' ' : code;
}

static size_t put_utf8(char *to, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

	for (size_t i = len - 1; i; i--, code >>= 6)
		to[i] = (char)(0x80 | (code & 0x3f));
	*to = (char)(leads[len] | code);
	return len;
}

/* Blanks out a backslash that ends the line, and says whether there was one. */
static bool take_continuation(char *text, size_t len)
{
	while (len && text[len - 1] == ' ')
		len--;
	if (!len || text[len - 1] != '\\')
		return false;
	text[len - 1] = ' ';
	return true;
}

static bool give_up(struct statement *statement, size_t len, struct rule_error *error)
{
	statement->text[len] = '\0';
	if (error)
		statement_position(statement, statement->text + len, &error->line, &error->column);
	return false;
}

bool source_next(struct source *source, struct statement *statement, struct rule_errors *errors)
{
	bool in_comment = false;
	size_t len = 0;
	uint32_t code;

	if (source->at == source->end)
		return false;
	statement->line = source->lines_read + 1;
	while ((code = next_character(source)) != END_OF_TEXT) {
		char character[LONGEST_CHARACTER];
		size_t size;

		if (code == '\n') {
			source->lines_read++;
			in_comment = false;
			if (!take_continuation(statement->text, len))
				break;
		} else if (in_comment || code == '#') {
			in_comment = true;
			continue;
		} else if (code < ' ' || (code >= 0x7f && code < 0xa0)) {
			return give_up(
				statement, len,
				rule_errors_add(errors, NULL,
						"control character 0x%02x; is this a text file?",
						code));
		}
		size = put_utf8(character, code);
		if (len + size > RULE_LINE_MAX)
			return give_up(
				statement, len,
				rule_errors_add(
					errors, NULL,
					"the line is over the limit of %d bytes; split the rule in two",
					RULE_LINE_MAX));
		for (size_t i = 0; i < size; i++)
			statement->text[len++] = character[i];
	}
	statement->text[len] = '\0';
	return true;
}

void statement_position(const struct statement *statement, const char *at, uint32_t *line,
			uint32_t *column)
{
	*line = statement->line;
	*column = 1;
	for (const char *from = statement->text; from < at; from++) {
		if (*from == '\n') {
			++*line;
			*column = 1;
		} else if ((*from & 0xc0) != 0x80) {
			++*column;
		}
	}
}
