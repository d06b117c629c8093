/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_RULE_H
#define SRC_RULES_RULE_H

/* One flow rule, and the tables of what rules can say; see fiscope-rules(5). */

#include "src/base/base.h"

#define RULE_NAME_MAX 127
#define RULE_ADDRESS_SIZE 16

enum rule_backend {
	BACKEND_OPS,
	BACKEND_TC,
	BACKEND_VERBS,
	BACKEND_MLX5,
	BACKEND_COUNT,
	BACKEND_AUTO = BACKEND_COUNT, /* on packets, to be chosen from the device */
};

/* Masks of back ends. */
enum {
	ON_OPS = 1 << BACKEND_OPS,
	ON_TC = 1 << BACKEND_TC,
	ON_VERBS = 1 << BACKEND_VERBS,
	ON_MLX5 = 1 << BACKEND_MLX5,
	ON_PACKETS = ON_TC | ON_VERBS | ON_MLX5,
};

enum rule_field {
#define FIELD(id, ...) FIELD_##id,
#include "src/rules/fields.def"
#undef FIELD
	FIELD_COUNT,
	FIELD_OPS_COUNT = FIELD_ETH_SRC,
};

enum field_type {
	TYPE_NUMBER,
	TYPE_SIZE,
	TYPE_TIME,
	TYPE_SHARE,
	TYPE_OP,
	TYPE_TEXT,
	TYPE_MAC,
	TYPE_IPV4,
	TYPE_IPV6,
};

struct named_value {
	const char *name;
	uint64_t value;
};

struct field_info {
	const char *name;
	enum field_type type;
	unsigned int bits;
	unsigned int matched_by; /* masks of back ends */
	unsigned int set_by;
	const char *aliases; /* separated by '|' */
	const struct named_value *words; /* ends with a NULL name */
};

enum action_kind {
#define ACTION(id, ...) ACTION_##id,
#include "src/rules/actions.def"
#undef ACTION
	ACTION_KINDS,
};

#define ACTION_BIT(id) (1U << ACTION_##id)

struct action_info {
	const char *name;
	const char *usage;
	unsigned int backends;
	bool terminates; /* so nothing may follow it */
	bool alters; /* the traffic */
	unsigned int never_after; /* ACTION_BIT() of those that it may not follow */
};

extern const struct field_info rule_fields[FIELD_COUNT];
extern const struct action_info rule_actions[ACTION_KINDS];
extern const char *const rule_backend_names[BACKEND_COUNT + 1];

/* So many in so many. */
struct rule_share {
	uint32_t some;
	uint32_t of;
};

/* One value of a field. The field's type says which member holds it. */
union rule_value {
	/* Holds x if min <= (x & mask) <= max. On packets min equals max. */
	struct {
		uint64_t min;
		uint64_t max;
		uint64_t mask;
	};
	/* In network order, from the first byte; the address has no bit outside its mask. */
	struct {
		uint8_t address[RULE_ADDRESS_SIZE];
		uint8_t address_mask[RULE_ADDRESS_SIZE];
	};
	uint64_t ops; /* a bit for each enum fiscope_op_code */
	struct rule_share share;
	const char *pattern;
};

/* On packets a field has at most one term, which has one value and is not negated. */
struct rule_term {
	uint8_t field;
	bool negated;
	uint16_t value_count; /* any of them will do */
	union rule_value value; /* the first */
	const union rule_value *more;
};

enum encap_kind { ENCAP_VXLAN, ENCAP_RAW_L2, ENCAP_RAW_L3 };

struct rule_encap {
	enum encap_kind kind;
	uint32_t id;
	uint16_t port;
	uint8_t ttl;
	bool ipv6;
	uint8_t src[RULE_ADDRESS_SIZE];
	uint8_t dst[RULE_ADDRESS_SIZE];
	uint8_t eth_src[6]; /* zero unless given */
	uint8_t eth_dst[6];
	size_t header_len; /* the raw kinds */
	const uint8_t *header;
};

enum dest_kind { DEST_PEER, DEST_DEVICE, DEST_VPORT, DEST_IB_PORT, DEST_TABLE, DEST_OBJECT };

struct rule_dest {
	enum dest_kind kind;
	uint64_t number; /* a peer's fi_addr_t, a vport or a port */
	const char *name; /* a netdev, a table, or an object that the application has named */
	const struct rule_encap *encap; /* NULL unless this copy is wrapped */
};

enum meter_colour { COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED };

/* RFC 2698 if pir is set, else RFC 2697. Rates are per second. */
struct rule_meter {
	uint64_t cir;
	uint64_t cbs;
	uint64_t ebs;
	uint64_t pir;
	uint64_t pbs;
	bool counts_bytes; /* else operations or packets */
	bool passes_red; /* only colours it */
	bool off;
};

struct rule_action {
	enum action_kind kind;
	union {
		uint64_t number; /* tag; delay, in ns; fail, a positive errno */
		const char *table; /* goto */
		const struct rule_term *set; /* the bits of its mask take its value */
		struct { /* to, mirror */
			const struct rule_dest *dests;
			size_t dest_count;
		};
		struct { /* sample */
			struct rule_share share;
			const struct rule_action *sampled; /* never a sample or a meter */
		};
		const struct rule_meter *meter;
		struct {
			uint64_t bandwidth; /* bytes per second; 0 for no limit */
			uint64_t latency; /* ns */
		} link;
		struct {
			uint16_t id;
			uint8_t prio;
			uint16_t ethertype;
		} vlan; /* push_vlan */
		const struct rule_encap *encap; /* for decap, NULL or the raw header to put on */
	};
};

enum rule_direction { DIRECTION_INGRESS, DIRECTION_EGRESS };

/* Where a rule on packets acts. */
struct rule_place {
	const char *device;
	enum rule_direction direction;
	enum rule_backend backend;
	uint32_t port; /* 0 unless given */
	bool fdb; /* mlx5's switch domain, rather than the NIC's for that direction */
	bool offload;
	bool force;
	bool own_qps;
};

/* Only its totals and what its user owns change once it is parsed. */
struct rule {
	uint16_t term_count;
	uint16_t action_count;
	bool numbered; /* has nth, chance or a sample, which need its candidates numbered */
	bool on_colour; /* has a term on it, whose truth can change within a table */
	bool alters;
	const struct rule_term *terms;
	const struct rule_action *actions;
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
	uint64_t candidates;
	uint64_t seed;
	uint64_t installed_at; /* where its time window starts */
	void *state; /* its user's, from rule_keep() */

	const char *name;
	const char *text; /* as written, less comments */
	const char *table; /* in lower case */
	const struct rule_place *place; /* NULL for a rule on operations */
	uint32_t prio;
	uint32_t line;
	uint32_t column;
	uint32_t references; /* not atomic */
	struct rule_piece *pieces;
};

#define RULE_ROOT_TABLE "0"

struct rule *rule_create(void);
struct rule *rule_hold(struct rule *rule);
void rule_release(struct rule *rule);
/* A copy, or zeroes if bytes is NULL, that lasts as long as the rule. NULL without memory. */
void *rule_keep(struct rule *rule, const void *bytes, size_t size);

/* The first of its kind, or NULL. */
const struct rule_term *rule_find_term(const struct rule *rule, enum rule_field field);
/* Also looks inside samples. */
const struct rule_action *rule_find_action(const struct rule *rule, enum action_kind kind);
/* The name of a field or action of the rule that none of the back ends can do, or NULL. */
const char *rule_unsupported(const struct rule *rule, unsigned int backends);

static inline enum rule_backend rule_backend_of(const struct rule *rule)
{
	return rule->place ? rule->place->backend : BACKEND_OPS;
}

static inline uint64_t field_mask(enum rule_field field)
{
	return rule_fields[field].bits >= 64 ? UINT64_MAX : (1ULL << rule_fields[field].bits) - 1;
}

#endif
