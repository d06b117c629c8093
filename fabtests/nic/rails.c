/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * rails PROVIDER COUNT SIZE USED DOMAIN...: one rank of a job that opens an endpoint on each domain,
 * as NCCL's plug-in does. Each rank writes COUNT times to each other, on the first USED domains in
 * turn, and every second write carries remote CQ data. A domain given as -NAME is only probed.
 * The ranks meet through files in the working directory.
 */

#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define MAX_RAILS 4
#define MAX_RANKS 4

struct card {
	char name[128];
	uint64_t address;
	uint64_t key;
};

static struct rail {
	struct rig rig;
	struct node node;
	struct fid_mr *mr;
	struct card cards[MAX_RANKS];
	fi_addr_t peers[MAX_RANKS];
} rails[MAX_RAILS];
static int rail_count, rank, size;
static size_t written;

static int number(const char *text)
{
	EXPECT(text);
	return (int)strtol(text, NULL, 10);
}

static void poll_all(void)
{
	for (int i = 0; i < rail_count; i++) {
		struct fi_cq_data_entry entry;
		ssize_t ret = fi_cq_read(rails[i].node.cq, &entry, 1);

		EXPECT(ret == 1 || ret == -FI_EAGAIN);
		written += ret == 1 && !(entry.flags & FI_REMOTE_WRITE);
		rails[i].node.completions += ret == 1 && entry.flags & FI_REMOTE_WRITE;
	}
}

/* Gives own to the other ranks, and waits for theirs. */
static void exchange(const char *topic, const struct card *own, struct card *cards)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "%s.%d", topic, rank);
	EXPECT((file = fopen(path, "w")) && fwrite(own, sizeof(*own), 1, file) && !fclose(file));
	for (int other = 0; other < size;) {
		snprintf(path, sizeof(path), "%s.%d", topic, other);
		file = fopen(path, "r");
		other += file && fread(&cards[other], sizeof(*own), 1, file);
		if (file)
			fclose(file);
		poll_all();
		usleep(50);
	}
}

static void close_rail(struct rail *rail)
{
	node_close(&rail->node);
	MUST(fi_close(&rail->mr->fid));
	rig_close(&rail->rig);
}

/* libfabric 1.17's tcp ignores a domain's name in hints, but not its address. */
static struct fi_info *hints_for(const char *provider, const char *domain)
{
	struct fi_info *hints = rig_hints(provider, FI_MSG | FI_RMA), *all, *info;

	hints->domain_attr->cq_data_size = 4;
	hints->addr_format = FI_SOCKADDR_IN;
	MUST(fi_getinfo(RIG_API, NULL, NULL, 0, hints, &all));
	for (info = all; strcmp(info->domain_attr->name, domain) != 0; info = info->next)
		EXPECT(info->next);
	hints->src_addrlen = info->src_addrlen;
	hints->src_addr = info->src_addr;
	info->src_addr = NULL;
	fi_freeinfo(all);
	return hints;
}

static void open_rail(const char *provider, const char *domain, void *buffer, size_t len)
{
	struct rail *rail = &rails[rail_count];
	struct card own = { 0 };
	size_t name_len = sizeof(own.name);

	rig_open(&rail->rig, hints_for(provider, domain + (*domain == '-')));
	node_open(&rail->node, &rail->rig, FI_CQ_FORMAT_DATA, 0);
	rail->mr = rig_register(&rail->rig, buffer, len);
	if (*domain == '-') {
		close_rail(rail);
		return;
	}
	rail_count++;
	MUST(fi_getname(&rail->node.ep->fid, own.name, &name_len));
	own.address = rig_remote_address(&rail->rig, buffer);
	own.key = fi_mr_key(rail->mr);
	exchange(domain, &own, rail->cards);
	for (int other = 0; other < size; other++)
		EXPECT(fi_av_insert(rail->rig.av, rail->cards[other].name, 1, &rail->peers[other],
				    0, NULL) == 1);
}

static void write_to(struct rail *rail, int other, void *buffer, size_t len, bool announces)
{
	const struct card *card = &rail->cards[other];
	struct fi_context2 context;
	struct fi_msg_rma message = { &(struct iovec){ buffer, len },
				      &(void *){ fi_mr_desc(rail->mr) },
				      1,
				      rail->peers[other],
				      &(struct fi_rma_iov){ card->address, len, card->key },
				      1,
				      &context,
				      7 };
	size_t before = written;
	ssize_t ret;

	while ((ret = fi_writemsg(rail->node.ep, &message,
				  FI_COMPLETION | (announces ? FI_REMOTE_CQ_DATA : 0))) ==
	       -FI_EAGAIN)
		poll_all();
	MUST(ret);
	while (written == before)
		poll_all();
}

static size_t announced(void)
{
	size_t total = 0;

	for (int i = 0; i < rail_count; i++)
		total += rails[i].node.completions;
	return total;
}

int main(int argc, char **argv)
{
	struct card cards[MAX_RANKS], none = { 0 };
	int count, used;
	size_t len;
	void *buffer;

	rank = number(getenv("PMI_RANK"));
	size = number(getenv("PMI_SIZE"));
	EXPECT(argc > 5 && argc <= 5 + MAX_RAILS && size <= MAX_RANKS);
	count = number(argv[2]);
	len = (size_t)number(argv[3]);
	used = number(argv[4]);
	EXPECT(used > 0 && count % (2 * used) == 0 && (buffer = calloc(1, len)));
	for (int i = 5; i < argc; i++)
		open_rail(argv[1], argv[i], buffer, len);
	for (int i = 0; i < count; i++)
		for (int other = 0; other < size; other++)
			if (other != rank)
				write_to(&rails[i % used], other, buffer, len, i / used % 2);
	while (announced() < (size_t)(count / 2) * (size_t)(size - 1))
		poll_all();
	exchange("done", &none, cards);
	while (rail_count)
		close_rail(&rails[--rail_count]);
	free(buffer);
	return 0;
}
