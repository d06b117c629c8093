/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fabric.h>

#include "src/base/map.h"
#include "src/text/text.h"

/* These bytes of a struct sockaddr_ib hold its GID and service id. */
#define IB_IDENTITY_START 8
#define IB_IDENTITY_SIZE 24
/* Some versions of libfabric's headers lack FI_ADDR_MLX, FI_ADDR_CXI and FI_ADDR_UCX. */
#define FORMAT_MLX 8
#define FORMAT_CXI 15
#define FORMAT_UCX 16
/* A cxi address packs a PID, a NIC id and a VNI. Peers need not agree on the VNI. */
#define CXI_PID_BITS 9
#define CXI_NIC_BITS 20
/* A UCX address starts with its worker's UUID, and ends in uninitialised bytes. */
#define UCX_IDENTITY_SIZE 16
#define LNX_NAME_SIZE 64
#define LNX_MAX_LINKS 16

/* An lnx address starts with this header. Its names and padding end in uninitialised bytes. */
struct lnx_address {
	char host[LNX_NAME_SIZE];
	int32_t link_count;
	int32_t padding;
	char first_provider[LNX_NAME_SIZE];
	uint64_t first_size; /* The first provider's address follows, and has this size. */
};

static char *put_decimal(char *text, unsigned int value, char after)
{
	char digits[16], *first = digits + sizeof(digits);
	size_t len;

	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	len = (size_t)(digits + sizeof(digits) - first);
	memcpy(text, first, len);
	text[len] = after;
	return text + len + 1;
}

/* A large job has an address for each pair of ranks, and printf() would take most of the time. */
static void put_ipv4(char *text, const uint8_t *ip, uint16_t port)
{
	for (size_t i = 0; i < sizeof(struct in_addr); i++)
		text = put_decimal(text, ip[i], i + 1 < sizeof(struct in_addr) ? '.' : ':');
	put_decimal(text, port, '\0');
}

static struct address of_ip(int family, const uint8_t *ip, uint16_t port)
{
	static const uint8_t zeroes[sizeof(struct in6_addr)];
	size_t len = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	struct address address = { .port = ntohs(port), .reach = ADDRESS_GLOBAL };
	char host[INET6_ADDRSTRLEN];

	address.hash = hash_u64(hash_bytes(ip, len)) + address.port;
	if (!memcmp(ip, zeroes, len))
		address.reach = ADDRESS_WILDCARD;
	else if (family == AF_INET ? ip[0] == IN_LOOPBACKNET : !memcmp(ip, &in6addr_loopback, len))
		address.reach = ADDRESS_LOCAL;
	if (family == AF_INET)
		put_ipv4(address.text, ip, address.port);
	else
		snprintf(address.text, sizeof(address.text), "[%s]:%u",
			 inet_ntop(family, ip, host, sizeof(host)), address.port);
	return address;
}

/* shm names itself "fi_shm://7:0:0", and its peers "7:0:0". */
static struct address of_string(const char *bytes, size_t len)
{
	const char *end = bytes + strnlen(bytes, len);
	const char *mark = memmem(bytes, (size_t)(end - bytes), "://", strlen("://"));
	const char *name = mark ? mark + strlen("://") : bytes;
	struct address address = { .hash = hash_bytes(name, (size_t)(end - name)) };
	char scheme[16];

	snprintf(scheme, sizeof(scheme), "%.*s", mark ? (int)(mark - bytes) : 0, bytes);
	address.reach = !mark || text_list_find("fi_shm,fi_sm2,fi_ns", ',', scheme) >= 0 ?
				ADDRESS_LOCAL :
				ADDRESS_GLOBAL;
	snprintf(address.text, sizeof(address.text), "%.*s", (int)(end - bytes), bytes);
	text_make_printable(address.text);
	return address;
}

static struct address of_bytes(const uint8_t *bytes, size_t len)
{
	struct address address = { .text = "0x" };

	while (len && !bytes[len - 1])
		len--;
	if (!len)
		return (struct address){ .text = "unknown" };
	address.hash = hash_bytes(bytes, len);
	address.reach = ADDRESS_GLOBAL;
	for (size_t i = 0; i < len && 2 * (i + 2) < sizeof(address.text); i++) {
		address.text[2 * i + 2] = "0123456789abcdef"[bytes[i] / 16];
		address.text[2 * i + 3] = "0123456789abcdef"[bytes[i] % 16];
	}
	return address;
}

static struct address of_cxi(const void *bytes)
{
	struct address address = { .reach = ADDRESS_GLOBAL };
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	word %= 1U << (CXI_PID_BITS + CXI_NIC_BITS);
	address.hash = hash_u64(word);
	snprintf(address.text, sizeof(address.text), "cxi:0x%x:%u", word >> CXI_PID_BITS,
		 word % (1U << CXI_PID_BITS));
	return address;
}

static bool may_be_socket(uint32_t format)
{
	return format == FI_FORMAT_UNSPEC || format == FI_SOCKADDR || format == FI_SOCKADDR_IN ||
	       format == FI_SOCKADDR_IN6 || format == FI_SOCKADDR_IB;
}

static struct address of_one_provider(uint32_t addr_format, const void *bytes, size_t len)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} ip = { .v6 = { 0 } };
	const uint8_t *v6 = ip.v6.sin6_addr.s6_addr;

	if (!len)
		return of_bytes(bytes, 0);
	if (addr_format == FI_ADDR_STR)
		return of_string(bytes, len);
	if (addr_format == FORMAT_CXI && len >= sizeof(uint32_t))
		return of_cxi(bytes);
	if (addr_format == FORMAT_UCX || addr_format == FORMAT_MLX)
		return of_bytes(bytes, min_u64(len, UCX_IDENTITY_SIZE));
	if (!may_be_socket(addr_format))
		return of_bytes(bytes, len);
	memcpy(&ip, bytes, min_u64(len, sizeof(ip)));
	if (ip.v4.sin_family == AF_INET && len >= sizeof(ip.v4))
		return of_ip(AF_INET, (const uint8_t *)&ip.v4.sin_addr, ip.v4.sin_port);
	if (ip.v6.sin6_family == AF_INET6 && len >= sizeof(ip.v6))
		return IN6_IS_ADDR_V4MAPPED(&ip.v6.sin6_addr) ?
			       of_ip(AF_INET, v6 + sizeof(struct in6_addr) - sizeof(struct in_addr),
				     ip.v6.sin6_port) :
			       of_ip(AF_INET6, v6, ip.v6.sin6_port);
	if (ip.v4.sin_family == AF_IB && len >= IB_IDENTITY_START + IB_IDENTITY_SIZE)
		return of_bytes((const uint8_t *)bytes + IB_IDENTITY_START, IB_IDENTITY_SIZE);
	return of_bytes(bytes, len);
}

static bool is_name(const char *text)
{
	size_t len = strnlen(text, LNX_NAME_SIZE);

	for (size_t i = 0; i < len; i++)
		if (text[i] <= ' ' || text[i] > '~')
			return false;
	return len && len < LNX_NAME_SIZE;
}

/* lnx reports a linked provider's address format, so only the layout identifies its addresses. */
static bool parse_lnx(struct address *address, const char *bytes, size_t len)
{
	struct lnx_address lnx;
	struct address first;

	if (len <= sizeof(lnx))
		return false;
	memcpy(&lnx, bytes, sizeof(lnx));
	if (!is_name(lnx.host) || !is_name(lnx.first_provider) || lnx.link_count < 1 ||
	    lnx.link_count > LNX_MAX_LINKS || lnx.first_size > len - sizeof(lnx))
		return false;
	if (!strcmp(lnx.first_provider, "shm"))
		first = of_string(bytes + sizeof(lnx), lnx.first_size);
	else
		first = of_one_provider(strcmp(lnx.first_provider, "cxi") ? FI_FORMAT_UNSPEC :
									    FORMAT_CXI,
					bytes + sizeof(lnx), lnx.first_size);
	*address = (struct address){ .reach = ADDRESS_GLOBAL };
	address->hash = hash_u64(first.hash) ^ hash_bytes(lnx.host, strlen(lnx.host));
	snprintf(address->text, sizeof(address->text), "%.24s/%.36s", lnx.host, first.text);
	return true;
}

struct address address_parse(uint32_t addr_format, const void *bytes, size_t len)
{
	struct address linked;

	return parse_lnx(&linked, bytes, len) ? linked : of_one_provider(addr_format, bytes, len);
}
