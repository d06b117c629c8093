/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_ARGS_H
#define PROV_CORE_ARGS_H

/* These macros turn the arguments in a row of fiscope/ops.h into parameters and assignments. */

#include <fiscope/hook.h>

/* clang-format off */
#define EACH(f, ...) __VA_OPT__(EACH_1(f, __VA_ARGS__))
#define EACH_1(f, a, ...) f(a) __VA_OPT__(EACH_2(f, __VA_ARGS__))
#define EACH_2(f, a, ...) f(a) __VA_OPT__(EACH_3(f, __VA_ARGS__))
#define EACH_3(f, a, ...) f(a) __VA_OPT__(EACH_4(f, __VA_ARGS__))
#define EACH_4(f, a, ...) f(a) __VA_OPT__(EACH_5(f, __VA_ARGS__))
#define EACH_5(f, a, ...) f(a) __VA_OPT__(EACH_6(f, __VA_ARGS__))
#define EACH_6(f, a, ...) f(a) __VA_OPT__(EACH_7(f, __VA_ARGS__))
#define EACH_7(f, a, ...) f(a) __VA_OPT__(EACH_8(f, __VA_ARGS__))
#define EACH_8(f, a, ...) f(a) __VA_OPT__(EACH_9(f, __VA_ARGS__))
#define EACH_9(f, a, ...) f(a) __VA_OPT__(EACH_10(f, __VA_ARGS__))
#define EACH_10(f, a, ...) f(a) __VA_OPT__(EACH_11(f, __VA_ARGS__))
#define EACH_11(f, a, ...) f(a) __VA_OPT__(EACH_12(f, __VA_ARGS__))
#define EACH_12(f, a, ...) f(a) __VA_OPT__(EACH_13(f, __VA_ARGS__))
#define EACH_13(f, a, ...) f(a) __VA_OPT__(EACH_14(f, __VA_ARGS__))
#define EACH_14(f, a, ...) f(a) __VA_OPT__(EACH_15(f, __VA_ARGS__))
#define EACH_15(f, a) f(a)

#define AS_PARAMETER(member) , __typeof__(((struct fiscope_op *)0)->member) member
#define AS_ARGUMENT(member) , member
#define INTO_OP(member) op.member = member;
#define FROM_OP(member) , op->member
/* clang-format on */

#endif
