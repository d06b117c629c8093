/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Another thread may unload a module while its tables are read, and the lock that would prevent that
 * can deadlock the job. So the kernel copies the tables, and any bytes must be safe to interpret.
 */
#include "prov/mpi/cfi.h"

#include <string.h>

#include "prov/perf/modules.h"
#include "src/base/map.h"
#include "src/system/system.h"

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

/* With these bytes, .eh_frame_hdr is of version 1 and has a sorted table of 4-byte offsets. */
#define INDEX_SIGNATURE 0x3b031b01
#define INDEX_COUNT_OFFSET 8
#define INDEX_ENTRY_SIZE 8
#define MAX_ENTRY_LENGTH (1 << 20)
#define WINDOW_SIZE 1024

/* This reads a module's memory through a window. After a failure it reads zeroes. */
struct reader {
	uintptr_t at;
	bool has_failed;
	uintptr_t window_start;
	uint8_t window[WINDOW_SIZE];
};

struct interpreter {
	struct reader reader;
	uint64_t code_factor;
	uint64_t data_factor; /* The factor is negative, and its products wrap. */
	uintptr_t location;
	struct cfi_rule rule;
	struct cfi_rule remembered[4];
	size_t remembered_count;
};

static uint8_t read_byte(struct reader *reader)
{
	uintptr_t offset = reader->at % WINDOW_SIZE, start = reader->at++ - offset;

	if (start != reader->window_start && !reader->has_failed) {
		reader->has_failed =
			copy_if_mapped(reader->window, start, WINDOW_SIZE) < WINDOW_SIZE;
		reader->window_start = start;
	}
	return reader->has_failed ? 0 : reader->window[offset];
}

static uint64_t read_fixed(struct reader *reader, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)read_byte(reader) << 8 * i;
	return value;
}

static uint64_t read_leb128(struct reader *reader, bool is_signed)
{
	unsigned int shift = 0;
	uint64_t value = 0;
	uint8_t byte;

	do {
		byte = read_byte(reader);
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

static void set_offset(struct cfi_rule *rule, uint64_t number, int64_t offset)
{
	if (number == REGISTER_FP)
		rule->fp_offset = offset;
	else if (number == REGISTER_RA)
		rule->ra_offset = offset;
}

/* Returns false for an instruction that ordinary functions do not use, such as an expression. */
static bool execute(struct interpreter *cfi)
{
	uint8_t byte = read_byte(&cfi->reader);
	uint64_t number = byte & OPERAND_MASK;

	if (byte == CFA_OFFSET_EXTENDED || byte == CFA_RESTORE_EXTENDED)
		number = read_leb128(&cfi->reader, false);
	switch (byte & ~OPERAND_MASK ? byte & ~OPERAND_MASK : byte) {
	case CFA_ADVANCE_LOC:
		cfi->location += number * cfi->code_factor;
		return true;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		cfi->location += read_fixed(&cfi->reader, 1U << (byte - CFA_ADVANCE_LOC1)) *
				 cfi->code_factor;
		return true;
	case CFA_OFFSET:
	case CFA_OFFSET_EXTENDED:
		set_offset(&cfi->rule, number,
			   (int64_t)(read_leb128(&cfi->reader, false) * cfi->data_factor));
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
			cfi->rule.cfa_register = read_leb128(&cfi->reader, false);
		if (byte != CFA_DEF_CFA_REGISTER)
			cfi->rule.cfa_offset = read_leb128(&cfi->reader, false);
		return true;
	case CFA_GNU_ARGS_SIZE:
		read_leb128(&cfi->reader, false);
		return true;
	default:
		return byte == CFA_NOP || byte == CFA_NEGATE_RA_STATE;
	}
}

/* Reads the length with which a CIE or FDE starts, and returns where it ends. */
static uintptr_t open_entry(struct reader *reader, uintptr_t entry)
{
	uint64_t length;

	reader->at = entry;
	length = read_fixed(reader, 4);
	reader->has_failed |= length > MAX_ENTRY_LENGTH;
	return reader->at + length;
}

/* Runs the instructions up to end, as far as they apply to pc. */
static bool run(struct interpreter *cfi, uintptr_t end, uintptr_t pc)
{
	while (cfi->reader.at < end && cfi->location <= pc && !cfi->reader.has_failed)
		if (!execute(cfi))
			return false;
	return !cfi->reader.has_failed;
}

/* Runs a CIE. Returns the size of a pointer in its FDEs, or 0. */
static size_t run_cie(struct interpreter *cfi, uintptr_t cie, uintptr_t pc)
{
	struct reader *reader = &cfi->reader;
	uintptr_t end = open_entry(reader, cie), instructions;
	size_t letters = 0, pointer_size = 0;
	uint8_t augmentation[8];

	if (read_fixed(reader, 4) || read_byte(reader) != 1 || read_byte(reader) != 'z')
		return 0;
	while ((augmentation[letters] = read_byte(reader)))
		if (++letters == sizeof(augmentation))
			return 0;
	cfi->code_factor = read_leb128(reader, false);
	cfi->data_factor = read_leb128(reader, true);
	reader->at++;
	instructions = read_leb128(reader, false);
	instructions += reader->at;
	for (size_t i = 0; i < letters; i++) {
		if (augmentation[i] == 'R')
			pointer_size = encoded_size(read_byte(reader));
		else if (augmentation[i] == 'P')
			read_fixed(reader, encoded_size(read_byte(reader)));
		else if (augmentation[i] == 'L')
			reader->at++;
	}
	reader->at = instructions;
	return instructions > cie && run(cfi, end, pc) ? pointer_size : 0;
}

static uintptr_t read_index_address(struct reader *reader, uintptr_t index)
{
	return index + (uintptr_t)(int32_t)read_fixed(reader, 4);
}

/* Returns the FDE of the last function that starts at or before pc, or 0. */
static uintptr_t find_fde(struct interpreter *cfi, uintptr_t index, uintptr_t pc)
{
	struct reader *reader = &cfi->reader;
	uintptr_t table, fde = 0;
	uint64_t low = 0, high;

	reader->at = index;
	if (read_fixed(reader, 4) != INDEX_SIGNATURE)
		return 0;
	reader->at = index + INDEX_COUNT_OFFSET;
	high = read_fixed(reader, 4);
	for (table = reader->at; low < high;) {
		uint64_t middle = (low + high) / 2;
		uintptr_t function;

		reader->at = table + middle * INDEX_ENTRY_SIZE;
		function = read_index_address(reader, index);
		if (function > pc) {
			high = middle;
			continue;
		}
		low = middle + 1;
		cfi->location = function;
		fde = read_index_address(reader, index);
	}
	return fde;
}

static bool read_rule(struct cfi_rule *rule, uintptr_t index, uintptr_t pc)
{
	struct interpreter cfi = { 0 };
	struct reader *reader = &cfi.reader;
	uintptr_t fde = find_fde(&cfi, index, pc), end;
	size_t pointer_size;
	uint64_t skipped;

	if (!fde)
		return false;
	end = open_entry(reader, fde);
	pointer_size = run_cie(&cfi, fde + 4 - read_fixed(reader, 4), pc);
	/* The function's size follows its address, which the index has already given. */
	reader->at = fde + 8 + pointer_size;
	if (!pointer_size || pc - cfi.location >= read_fixed(reader, pointer_size))
		return false;
	skipped = read_leb128(reader, false);
	reader->at += min_u64(skipped, MAX_ENTRY_LENGTH);
	if (!run(&cfi, end, pc))
		return false;
	*rule = cfi.rule;
	return rule->cfa_register == REGISTER_SP || rule->cfa_register == REGISTER_FP;
}

/* A frame names its module, so it finds no rule of one that was at the same address before. */
static const struct cfi_rule *find_rule(struct unwinder *unwinder, struct sampled_place place,
					uintptr_t pc)
{
	struct cached_rule *cached = &unwinder->cache[hash_u64(place.frame) % CACHED_RULES];

	if (!place.frame)
		return NULL;
	if (cached->frame != place.frame)
		cached->frame = read_rule(&cached->rule, place.unwind_index, pc) ? place.frame : 0;
	return cached->frame ? &cached->rule : NULL;
}

/* Returns 0 for a word beyond the copy. */
static uintptr_t word_at(const struct stack_copy *copy, uintptr_t address)
{
	uintptr_t offset = address - copy->sp, word = 0;

	if (offset < copy->size && copy->size - offset >= sizeof(word))
		memcpy(&word, copy->bytes + offset, sizeof(word));
	return word;
}

size_t cfi_unwind(struct unwinder *unwinder, const struct stack_copy *copy, uint64_t *frames,
		  size_t max)
{
	uintptr_t address = copy->pc + 1, sp = copy->sp, fp = copy->fp, lr = copy->lr;
	size_t depth = 0;

	while (address) {
		struct sampled_place place = modules_locate_sampled(address, unwinder->module_name);
		const struct cfi_rule *rule;

		frames[depth++] = place.frame;
		if (depth == max || !(rule = find_rule(unwinder, place, address - 1)))
			break;
		sp = (rule->cfa_register == REGISTER_SP ? sp : fp) + rule->cfa_offset;
		/* A slot below sp means that an epilogue has already restored the frame pointer. */
		if (rule->fp_offset && sp + (uintptr_t)rule->fp_offset >= copy->sp)
			fp = word_at(copy, sp + (uintptr_t)rule->fp_offset);
		address = rule->ra_offset ? word_at(copy, sp + (uintptr_t)rule->ra_offset) : lr;
		address &= ADDRESS_MASK;
		lr = 0;
	}
	return depth;
}
