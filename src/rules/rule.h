/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_RULE_H
#define SRC_RULES_RULE_H

/*
 * Defines a flow rule, and the tables of its fields and actions; see fiscope-rules(5). A rule acts
 * either on operations (libfabric calls) or on packets. A term is one condition after 'match'.
 */

#include "src/base/base.h"

#define RULE_NAME_MAX 127
#define RULE_ADDRESS_SIZE 16

enum rule_backend {
	BACKEND_OPS,
	BACKEND_TC,
	BACKEND_VERBS,
	BACKEND_MLX5,
	BACKEND_COUNT,
	BACKEND_AUTO = BACKEND_COUNT, /* The device decides among the packet back ends. */
};

/* These are masks of back ends. */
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
	unsigned int matched_by; /* This and set_by are masks of back ends. */
	unsigned int set_by;
	const char *aliases; /* The aliases are separated by '|'. */
	const struct named_value *words; /* The array ends with a NULL name. */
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
	/* No action may follow this one, and later rules of its table are skipped. */
	bool terminates;
	bool alters; /* The action changes the traffic. */
	unsigned int never_after; /* It may not follow the actions in this ACTION_BIT() mask. */
};

extern const struct field_info rule_fields[FIELD_COUNT];
extern const struct action_info rule_actions[ACTION_KINDS];
extern const char *const rule_backend_names[BACKEND_COUNT + 1];

/* A share is the fraction some / of. */
struct rule_share {
	uint32_t some;
	uint32_t of;
};

/* This is one value of a field. The field's type says which member holds it. */
union rule_value {
	/* A number x matches if min <= (x & mask) <= max. On packets min equals max. */
	struct {
		uint64_t min;
		uint64_t max;
		uint64_t mask;
	};
	/* An address is in network order, and has no bit outside its mask. */
	struct {
		uint8_t address[RULE_ADDRESS_SIZE];
		uint8_t address_mask[RULE_ADDRESS_SIZE];
	};
	uint64_t ops; /* This has a bit for each enum fiscope_op_code. */
	struct rule_share share;
	const char *pattern;
};

/* On packets a field has at most one term, which has one value and is not negated. */
struct rule_term {
	uint8_t field;
	bool negated;
	uint16_t value_count; /* The term holds if any of its values matches. */
	union rule_value value; /* This is the first value, and more has the rest. */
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
	uint8_t eth_src[6]; /* The MAC addresses are zero unless given. */
	uint8_t eth_dst[6];
	size_t header_len; /* Only the raw kinds have a header. */
	const uint8_t *header;
};

enum dest_kind { DEST_PEER, DEST_DEVICE, DEST_VPORT, DEST_IB_PORT, DEST_TABLE, DEST_OBJECT };

struct rule_dest {
	enum dest_kind kind;
	uint64_t number; /* This is a peer's fi_addr_t, a vport or a port. */
	const char *name; /* This names a netdev, a table or an application's object. */
	const struct rule_encap *encap; /* This is NULL unless the copy is encapsulated. */
};

enum meter_colour { COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED };

/* A meter follows RFC 2698 if pir is set, else RFC 2697. Rates are per second. */
struct rule_meter {
	uint64_t cir;
	uint64_t cbs;
	uint64_t ebs;
	uint64_t pir;
	uint64_t pbs;
	bool counts_bytes; /* Otherwise it counts operations or packets. */
	bool passes_red; /* Red traffic is only marked, and not held back. */
	bool off;
};

struct rule_action {
	enum action_kind kind;
	union {
		/* This is tag's label, delay's nanoseconds or fail's positive errno. */
		uint64_t number;
		const char *table; /* goto jumps to this table. */
		const struct rule_term *set; /* set writes this value under its mask. */
		struct { /* to and mirror use these. */
			const struct rule_dest *dests;
			size_t dest_count;
		};
		struct { /* sample uses these. */
			struct rule_share share;
			const struct rule_action *sampled; /* This is never a sample or a meter. */
		};
		const struct rule_meter *meter;
		struct {
			uint64_t bandwidth; /* This is in bytes per second, or 0 for no limit. */
			uint64_t latency; /* This is in nanoseconds. */
		} link;
		struct {
			uint16_t id;
			uint8_t prio;
			uint16_t ethertype;
		} vlan; /* push_vlan uses this. */
		/* For decap, this is NULL or a raw header to add. */
		const struct rule_encap *encap;
	};
};

enum rule_direction { DIRECTION_INGRESS, DIRECTION_EGRESS };

/* A place says where a rule on packets acts. */
struct rule_place {
	const char *device;
	enum rule_direction direction;
	enum rule_backend backend;
	uint32_t port; /* The port is 0 unless given. */
	bool fdb; /* The rule is in mlx5's e-switch domain, and not in the NIC's. */
	bool offload;
	bool force;
	bool own_qps;
};

/* Once a rule is parsed, only its totals, installed_at and state change. */
struct rule {
	uint16_t term_count;
	uint16_t action_count;
	/*
	 * The rule has nth, chance or a sample, so the operations that match it are numbered, in
	 * candidates.
	 */
	bool numbered;
	bool on_colour; /* The rule matches on colour, which an earlier rule's meter can change. */
	bool alters;
	const struct rule_term *terms;
	const struct rule_action *actions;
	uint64_t hits; /* Only a rule on packets has its totals here. */
	uint64_t bytes;
	uint64_t candidates;
	uint64_t seed;
	uint64_t installed_at; /* Terms on time count from here. */
	void *state; /* The back end keeps its own data here, from rule_keep(). */

	const char *name;
	const char *text; /* This is the rule as written, without comments. */
	const char *table; /* The name is in lower case. */
	const struct rule_place *place; /* The place is NULL for a rule on operations. */
	uint32_t prio;
	uint32_t line;
	uint32_t column;
	uint32_t references; /* The count is not atomic. */
	struct rule_chunk *chunks;
};

#define RULE_ROOT_TABLE "0"

struct rule *rule_create(void);
struct rule *rule_hold(struct rule *rule);
void rule_release(struct rule *rule);
/* Returns a copy (zeroes if bytes is NULL) that is freed with the rule, or NULL without memory. */
void *rule_keep(struct rule *rule, const void *bytes, size_t size);

/* Returns the rule's first term on the field, or NULL. */
const struct rule_term *rule_find_term(const struct rule *rule, enum rule_field field);
/* Returns the rule's first action of the kind, even inside a sample, or NULL. */
const struct rule_action *rule_find_action(const struct rule *rule, enum action_kind kind);
/*
 * Returns the name of a field or action in the rule that none of the back ends supports, or NULL.
 */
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
