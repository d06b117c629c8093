/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/job/file_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/record/address_book.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"

#define LARGEST_RESULT (1U << 30)

static struct appended {
	struct owned_fd fd;
	off_t size;
	bool is_damaged; /* The file ends with part of a failed append. */
} appended;

static struct address_book records;

static int status_of(int result)
{
	return result ? -errno : 0;
}

static int hold(const struct file_call *call)
{
	int fd = fd_open(call->path, O_RDWR | O_CREAT | O_EXCL), error = -EFBIG;

	if (fd < 0)
		return -errno;
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	if (within_file_size_limit(call->len))
		error = write_all(fd, call->data, call->len);
	/* NFS shows a write to other hosts only once a descriptor has been closed. */
	if (!error)
		error = status_of(close(fcntl(fd, F_DUPFD_CLOEXEC, fd)));
	if (!error)
		return fd;
	close(fd);
	unlink(call->path);
	return error;
}

static int open_to_append(const char *path, int flags)
{
	int fd = owned_fd_open(&appended.fd, path, O_WRONLY | O_APPEND | O_NOFOLLOW | flags);

	appended.size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	appended.is_damaged = false;
	return fd < 0 ? fd : 0;
}

static int append(const struct file_call *call)
{
	/* The file is not open if an earlier fiscope-agent process created it. */
	int error = appended.fd.path ? 0 : open_to_append(call->path, 0);
	int fd = error ? error : appended.is_damaged ? -EIO : owned_fd_get(&appended.fd);

	if (fd < 0)
		return fd;
	error = write_all(fd, call->data, call->len);
	/* The job may have closed the descriptor after we checked it. */
	if (error == -EBADF && (fd = owned_fd_get(&appended.fd)) >= 0 &&
	    !ftruncate(fd, appended.size))
		error = write_all(fd, call->data, call->len);
	if (error)
		appended.is_damaged =
			!owned_fd_is_intact(&appended.fd) || ftruncate(fd, appended.size);
	else
		appended.size += (off_t)call->len;
	return error;
}

static int read_rank(const char *path)
{
	char text[16] = "", *end;
	long rank;

	if (readlink(path, text, sizeof(text) - 1) < 0)
		return -errno;
	rank = strtol(text, &end, 10);
	return *end || rank < 0 || rank > INT_MAX ? -EINVAL : (int)rank;
}

static int read_own(struct file_call *call)
{
	int fd = fd_open(call->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), error = -EPERM;
	struct stat status;

	if (fd < 0)
		return errno == ELOOP || errno == EACCES || errno == ENXIO ? -EPERM : -errno;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	    !(status.st_mode & (S_IWGRP | S_IWOTH)))
		error = read_all(fd, LARGEST_RESULT, &call->result, &call->result_len);
	close(fd);
	return error;
}

static int rank_in_records(const struct rank_query *query)
{
	return address_book_rank_of(&records, query->host, query->addr_format, query->address,
				    query->len);
}

static int find_rank(const struct file_call *call)
{
	int rank = rank_in_records(call->data);

	if (rank == NO_RANK && records.count <= RANK_QUERY_MAX_RECORDS) {
		address_book_free(&records);
		address_book_load(&records, call->path);
		rank = rank_in_records(call->data);
	}
	return rank == NO_RANK ? -ENOENT : rank;
}

int file_call_run(struct file_call *call)
{
	switch (call->verb) {
	case FILE_MAKE_DIR:
		return private_dir_make(call->path);
	case FILE_REMOVE_DIR:
		return status_of(rmdir(call->path));
	case FILE_REMOVE:
		return status_of(unlink(call->path));
	case FILE_LINK:
		return status_of(symlink(call->data, call->path));
	case FILE_REPLACE:
		return file_replace(call->path, call->data, call->len);
	case FILE_HOLD:
		return hold(call);
	case FILE_CREATE:
		return open_to_append(call->path, O_CREAT | O_EXCL);
	case FILE_APPEND:
		return append(call);
	case FILE_CLOSE:
		return owned_fd_close(&appended.fd);
	case FILE_READ_OWN:
		return read_own(call);
	case FILE_READ_RANK:
		return read_rank(call->path);
	case FILE_FIND_RANK:
		return find_rank(call);
	}
	return -EINVAL;
}

/* The address book is dropped and not freed, since another thread may have been loading it. */
void file_calls_forked(void)
{
	owned_fd_close(&appended.fd);
	records = (struct address_book){ 0 };
}
