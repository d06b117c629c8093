/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/capture/pcapng.h"

#include <string.h>

#include "src/text/text.h"

#define SECTION_HEADER 0x0a0d0d0a
#define INTERFACE_DESCRIPTION 1
#define INTERFACE_STATISTICS 5
#define LOCAL_USE 0x80000001
#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define LONGEST_TEXT 768

enum option {
	END_OF_OPTIONS = 0,
	SHB_USERAPPL = 4,
	IF_NAME = 2,
	IF_DESCRIPTION = 3,
	IF_TSRESOL = 9,
	ISB_IFRECV = 4,
	ISB_IFDROP = 5,
};

struct block {
	uint32_t *words;
	size_t count;
};

static struct block begin(void *to, uint32_t type)
{
	*(uint32_t *)to = type;
	return (struct block){ to, 2 };
}

static void put(struct block *block, uint32_t word)
{
	block->words[block->count++] = word;
}

static void put_halves(struct block *block, uint16_t first, uint16_t second)
{
	const uint16_t halves[] = { first, second };

	memcpy(&block->words[block->count++], halves, sizeof(halves));
}

static void put_option(struct block *block, enum option option, const void *value, size_t len)
{
	put_halves(block, option, (uint16_t)len);
	block->words[block->count + len / 4] = 0;
	memcpy(&block->words[block->count], value, len);
	block->count += (len + 3) / 4;
}

static void put_text(struct block *block, enum option option, const char *value)
{
	char text[LONGEST_TEXT];

	TEXT_COPY(text, value);
	text_make_printable(text);
	put_option(block, option, text, strlen(text));
}

static size_t end(struct block *block)
{
	uint32_t size;

	put(block, END_OF_OPTIONS);
	size = (uint32_t)((block->count + 1) * sizeof(size));
	put(block, size);
	block->words[1] = size;
	return size;
}

size_t pcapng_put_start(void *to, const struct pcapng_interface *interface)
{
	static const uint8_t nanoseconds = 9;
	struct block block = begin(to, SECTION_HEADER);
	size_t size;

	put(&block, BYTE_ORDER_MAGIC);
	put_halves(&block, 1, 0);
	/* The section's length is not known. */
	put(&block, UINT32_MAX);
	put(&block, UINT32_MAX);
	put_text(&block, SHB_USERAPPL, "fiscope " PACKAGE_VERSION);
	size = end(&block);

	block = begin((char *)to + size, INTERFACE_DESCRIPTION);
	put_halves(&block, interface->link, 0);
	put(&block, interface->snap_len);
	put_text(&block, IF_NAME, interface->name);
	put_text(&block, IF_DESCRIPTION, interface->description);
	put_option(&block, IF_TSRESOL, &nanoseconds, sizeof(nanoseconds));
	return size + end(&block);
}

size_t pcapng_put_totals(void *to, uint64_t time, uint64_t seen, uint64_t dropped)
{
	struct block block = begin(to, INTERFACE_STATISTICS);

	put(&block, 0);
	put(&block, (uint32_t)(time >> 32));
	put(&block, (uint32_t)time);
	put_option(&block, ISB_IFRECV, &seen, sizeof(seen));
	if (dropped != PCAPNG_UNKNOWN)
		put_option(&block, ISB_IFDROP, &dropped, sizeof(dropped));
	return end(&block);
}

size_t pcapng_put_filler(void *to, size_t size)
{
	uint32_t *words = memset(to, 0, size);

	words[0] = LOCAL_USE;
	words[1] = words[size / sizeof(*words) - 1] = (uint32_t)size;
	return size;
}
