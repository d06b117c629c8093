/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * transports SHAPE COUNT: rank 0 moves COUNT messages to rank 1 over tcp, with the calls of
 *
 *   sendrecv  aws-ofi-nccl's SENDRECV protocol: a window of receives from anyone, all with one tag
 *   rdma      its RDMA protocol: fi_writedata(), beside a pool of receives posted with FI_MORE
 *   nixl      NIXL: batches of fi_writemsg() with remote data and FI_MORE
 *
 * Each prints "moving" after the first message and its bytes after the last. A progress thread then
 * polls until its input ends. The ranks meet through files.
 */

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"
#include "src/base/base.h"

#define WINDOW 8
#define SIZE 65536
#define TAG 0x51

static struct card {
	char name[64];
	uint64_t address;
	uint64_t key;
} own, other;
static struct rig rig;
static struct node node;
static fi_addr_t peer;
static char buffer[SIZE];
static struct fi_context2 contexts[2 * WINDOW];
static const char *shape;
static size_t done;
static bool is_over;

static void meet(int rank)
{
	char path[] = { (char)('0' + rank), '\0' };
	FILE *file = fopen("draft", "wx");

	for (; !file; file = fopen("draft", "wx"))
		usleep(1000);
	EXPECT(fwrite(&own, sizeof(own), 1, file) && !fclose(file) && !rename("draft", path));
	*path = (char)('1' - rank);
	while (!(file = fopen(path, "r")))
		usleep(1000);
	EXPECT(fread(&other, sizeof(other), 1, file) && !fclose(file));
	EXPECT(fi_av_insert(rig.av, other.name, 1, &peer, 0, NULL) == 1);
}

/* A transfer that failed is never done, as in a library that waits on for it. */
static void progress(void)
{
	struct fi_cq_tagged_entry entries[4];
	ssize_t count = fi_cq_read(node.cq, entries, 4);

	if (count == -FI_EAVAIL)
		fi_cq_readerr(node.cq, &(struct fi_cq_err_entry){ 0 }, 0);
	if (count > 0 && !done)
		EXPECT(puts("moving") >= 0 && !fflush(stdout));
	done += count > 0 ? (size_t)count : 0;
}

static ssize_t transmit(size_t slot)
{
	struct fi_msg_rma message = { .msg_iov = &(struct iovec){ buffer, SIZE },
				      .iov_count = 1,
				      .addr = peer,
				      .rma_iov = &(struct fi_rma_iov){ other.address, SIZE,
								       other.key },
				      .rma_iov_count = 1,
				      .context = &contexts[slot],
				      .data = slot };

	if (!strcmp(shape, "sendrecv"))
		return fi_tsend(node.ep, buffer, SIZE, NULL, peer, TAG, &contexts[slot]);
	if (!strcmp(shape, "rdma"))
		return fi_writedata(node.ep, buffer, SIZE, NULL, slot, peer, other.address,
				    other.key, &contexts[slot]);
	return fi_writemsg(node.ep, &message,
			   FI_COMPLETION | FI_REMOTE_CQ_DATA | (slot + 1 < WINDOW ? FI_MORE : 0));
}

static ssize_t receive(size_t slot)
{
	if (strcmp(shape, "sendrecv") != 0)
		return 0;
	return fi_trecv(node.ep, buffer, SIZE, NULL, FI_ADDR_UNSPEC, TAG, 0, &contexts[slot]);
}

static void post_pool(void)
{
	static char control[WINDOW][64];

	for (size_t i = 0; i < WINDOW; i++) {
		struct fi_msg message = { .msg_iov =
						  &(struct iovec){ control[i], sizeof(*control) },
					  .iov_count = 1,
					  .addr = FI_ADDR_UNSPEC,
					  .context = &contexts[WINDOW + i] };

		MUST(fi_recvmsg(node.ep, &message, FI_COMPLETION | (i + 1 < WINDOW ? FI_MORE : 0)));
	}
}

static void move(ssize_t (*post)(size_t slot), size_t count)
{
	for (size_t posted = 0; posted < count;) {
		for (size_t slot = 0; slot < WINDOW; slot++, posted++)
			while (post(slot))
				progress();
		while (done < posted)
			progress();
	}
}

static void *idle(void *unused)
{
	while (!LOAD(is_over)) {
		progress();
		usleep(100);
	}
	return unused;
}

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("tcp", FI_MSG | FI_TAGGED | FI_RMA);
	const char *rank = getenv("PMI_RANK");
	struct fid_mr *mr;
	pthread_t thread;

	EXPECT(argc == 3 && rank);
	shape = argv[1];
	hints->domain_attr->cq_data_size = sizeof(uint32_t);
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	mr = rig_register(&rig, buffer, SIZE);
	own = (struct card){ .address = rig_remote_address(&rig, buffer), .key = fi_mr_key(mr) };
	MUST(fi_getname(&node.ep->fid, own.name, &(size_t){ sizeof(own.name) }));
	post_pool();
	meet(*rank - '0');
	move(*rank == '0' ? transmit : receive, strtoul(argv[2], NULL, 10));
	EXPECT(printf("%zu\n", done * SIZE) > 0 && !fflush(stdout));
	EXPECT(!pthread_create(&thread, NULL, idle, NULL) && getchar() == EOF);
	STORE(is_over, true);
	EXPECT(!pthread_join(thread, NULL));
	node_close(&node);
	MUST(fi_close(&mr->fid));
	rig_close(&rig);
	return 0;
}
