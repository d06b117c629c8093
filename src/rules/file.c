/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a rule file whole. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/rules/parse.h"
#include "src/system/descriptor.h"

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
	int fd = fd_open(path, O_RDONLY);
	char *bytes;

	if (fd < 0)
		return refuse_file(errno, errors);
	bytes = rule_fd_read(fd, len, errors);
	close(fd);
	return bytes;
}
