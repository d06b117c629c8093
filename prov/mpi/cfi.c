/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/cfi.h"

#include <string.h>

/* These are DWARF's register numbers. */
#ifdef __aarch64__
enum { REGISTER_FP = 29, REGISTER_RA = 30, REGISTER_SP = 31 };
#else
enum { REGISTER_FP = 6, REGISTER_RA = 16, REGISTER_SP = 7 };
#endif

/* These are DWARF's DW_CFA_ opcodes. The first three hold their operand in the low six bits. */
enum instruction {
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	CFA_NOP = 0x00,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
};

#define OPERAND_MASK 0x3fU
/* Pointer authentication uses the upper bits of a return address. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

/* libgcc exports this function, and no header declares it. */
struct fde_bases {
	uintptr_t text, data, function;
};
const uint8_t *find_fde(uintptr_t pc, struct fde_bases *bases) __asm__("_Unwind_Find_FDE");

/* An offset is from the canonical frame address (CFA). It is 0 if the register was not saved. */
struct rule {
	uint64_t cfa_register;
	uint64_t cfa_offset;
	int64_t fp_offset;
	int64_t ra_offset;
};

struct interpreter {
	const uint8_t *at;
	uint64_t code_factor;
	int64_t data_factor;
	uintptr_t location;
	struct rule rule;
	struct rule remembered[4];
	size_t remembered_count;
};

static uint64_t read_fixed(const uint8_t **at, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, *at, size);
	*at += size;
	return value;
}

static uint64_t read_leb128(const uint8_t **at, bool is_signed)
{
	unsigned int shift = 0;
	uint64_t value = 0;
	uint8_t byte;

	do {
		byte = *(*at)++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 63);
	return is_signed && byte & 0x40 ? value | ~0ULL << shift : value;
}

/* The low three bits of a pointer's encoding are 2, 3 or 4 for 2, 4 or 8 bytes. */
static size_t encoded_size(uint8_t encoding)
{
	return encoding % 8 == 2 ? 2 : encoding % 8 == 3 ? 4 : 8;
}

static void set_offset(struct rule *rule, uint64_t number, int64_t offset)
{
	if (number == REGISTER_FP)
		rule->fp_offset = offset;
	else if (number == REGISTER_RA)
		rule->ra_offset = offset;
}

/* Returns false for an instruction that ordinary functions do not use, such as an expression. */
static bool execute(struct interpreter *cfi)
{
	uint8_t byte = *cfi->at++;
	uint64_t number = byte & OPERAND_MASK;

	if (byte == CFA_OFFSET_EXTENDED || byte == CFA_RESTORE_EXTENDED)
		number = read_leb128(&cfi->at, false);
	switch (byte & ~OPERAND_MASK ? byte & ~OPERAND_MASK : byte) {
	case CFA_ADVANCE_LOC:
		cfi->location += number * cfi->code_factor;
		return true;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		cfi->location +=
			read_fixed(&cfi->at, 1U << (byte - CFA_ADVANCE_LOC1)) * cfi->code_factor;
		return true;
	case CFA_OFFSET:
	case CFA_OFFSET_EXTENDED:
		set_offset(&cfi->rule, number,
			   (int64_t)read_leb128(&cfi->at, false) * cfi->data_factor);
		return true;
	case CFA_RESTORE:
	case CFA_RESTORE_EXTENDED:
		set_offset(&cfi->rule, number, 0);
		return true;
	case CFA_REMEMBER_STATE:
		if (cfi->remembered_count == ARRAY_SIZE(cfi->remembered))
			return false;
		cfi->remembered[cfi->remembered_count++] = cfi->rule;
		return true;
	case CFA_RESTORE_STATE:
		if (!cfi->remembered_count)
			return false;
		cfi->rule = cfi->remembered[--cfi->remembered_count];
		return true;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_REGISTER:
	case CFA_DEF_CFA_OFFSET:
		if (byte != CFA_DEF_CFA_OFFSET)
			cfi->rule.cfa_register = read_leb128(&cfi->at, false);
		if (byte != CFA_DEF_CFA_REGISTER)
			cfi->rule.cfa_offset = read_leb128(&cfi->at, false);
		return true;
	case CFA_GNU_ARGS_SIZE:
		read_leb128(&cfi->at, false);
		return true;
	default:
		return byte == CFA_NOP || byte == CFA_NEGATE_RA_STATE;
	}
}

/* Runs the rest of a CIE or FDE, which starts with its length, as far as it applies to pc. */
static bool run(struct interpreter *cfi, const uint8_t *entry, uintptr_t pc)
{
	uint64_t length = read_fixed(&entry, 4);

	while (cfi->at < entry + length && cfi->location <= pc)
		if (!execute(cfi))
			return false;
	return true;
}

/* Reads a CIE up to its instructions. Returns the size of a pointer in its FDEs, or 0. */
static size_t read_cie(struct interpreter *cfi, const uint8_t *cie)
{
	const char *augmentation = (const char *)cie + 9;
	const uint8_t *at = cie + 9 + strlen(augmentation) + 1;
	uint64_t length;

	if (cie[8] != 1 || augmentation[0] != 'z')
		return 0;
	cfi->code_factor = read_leb128(&at, false);
	cfi->data_factor = (int64_t)read_leb128(&at, true);
	at++;
	length = read_leb128(&at, false);
	cfi->at = at + length;
	for (const char *letter = augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			return encoded_size(*at);
		at += *letter == 'P' ? 1 + encoded_size(*at) : *letter == 'L';
	}
	return 0;
}

static bool find_rule(struct rule *rule, uintptr_t pc)
{
	struct fde_bases bases;
	const uint8_t *fde = find_fde(pc, &bases), *at, *cie;
	struct interpreter cfi = { 0 };
	size_t pointer_size;
	uint64_t length;

	if (!fde)
		return false;
	at = fde + 4;
	cie = fde + 4 - read_fixed(&at, 4);
	cfi.location = bases.function;
	pointer_size = read_cie(&cfi, cie);
	if (!pointer_size || !run(&cfi, cie, pc))
		return false;
	at += 2 * pointer_size;
	length = read_leb128(&at, false);
	cfi.at = at + length;
	if (!run(&cfi, fde, pc))
		return false;
	*rule = cfi.rule;
	return rule->cfa_register == REGISTER_SP || rule->cfa_register == REGISTER_FP;
}

/* Returns 0 for a word beyond the copy. */
static uintptr_t word_at(const struct stack_copy *copy, uintptr_t address)
{
	uintptr_t offset = address - copy->sp, word = 0;

	if (offset < copy->size && copy->size - offset >= sizeof(word))
		memcpy(&word, copy->bytes + offset, sizeof(word));
	return word;
}

size_t cfi_unwind(const struct stack_copy *copy, uintptr_t *addresses, size_t max)
{
	uintptr_t address = copy->pc + 1, sp = copy->sp, fp = copy->fp, lr = copy->lr;
	size_t depth = 0;
	struct rule rule;

	while (address) {
		addresses[depth++] = address;
		if (depth == max || !find_rule(&rule, address - 1))
			break;
		sp = (rule.cfa_register == REGISTER_SP ? sp : fp) + rule.cfa_offset;
		/* A slot below sp means that an epilogue has already restored the frame pointer. */
		if (rule.fp_offset && sp + (uintptr_t)rule.fp_offset >= copy->sp)
			fp = word_at(copy, sp + (uintptr_t)rule.fp_offset);
		address = rule.ra_offset ? word_at(copy, sp + (uintptr_t)rule.ra_offset) : lr;
		address &= ADDRESS_MASK;
		lr = 0;
	}
	return depth;
}
