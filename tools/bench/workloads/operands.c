#include "bench/workloads/operands.h"

#include "bench/content.h"

#define COUNT(type) (OPERANDS_LENGTH / sizeof(type))

/* Either sign, sixteen exponents and full fractions, so that sums must shift, cancel and round. */
static void make_doubles(uint64_t *words)
{
	const uint64_t sign_and_fraction = UINT64_C(0x800fffffffffffff);

	for (size_t i = 0; i < COUNT(uint64_t); i++)
		words[i] = (words[i] & sign_and_fraction) | (1015 + (words[i] >> 52 & 15)) << 52;
}

static void combine(enum access access, void *target, const void *sent)
{
	if (access == ACCESS_SUM_INT32)
		for (size_t i = 0; i < COUNT(uint32_t); i++)
			((uint32_t *)target)[i] += ((const uint32_t *)sent)[i];
	else if (access == ACCESS_SUM_INT64)
		for (size_t i = 0; i < COUNT(uint64_t); i++)
			((uint64_t *)target)[i] += ((const uint64_t *)sent)[i];
	else if (access == ACCESS_SUM_DOUBLE)
		for (size_t i = 0; i < COUNT(double); i++)
			((double *)target)[i] += ((const double *)sent)[i];
	else
		memcpy(target, sent, OPERANDS_LENGTH);
}

int operands_make(struct operands *operands, enum access access)
{
	*operands = (struct operands){ .sent = content_alloc(3 * OPERANDS_LENGTH) };
	if (!operands->sent)
		return -1;
	operands->before = operands->sent + OPERANDS_LENGTH;
	operands->after = operands->before + OPERANDS_LENGTH;
	content_fill(operands->sent, 2 * OPERANDS_LENGTH);
	if (access == ACCESS_SUM_DOUBLE) {
		make_doubles((uint64_t *)operands->sent);
		make_doubles((uint64_t *)operands->before);
	}
	memcpy(operands->after, operands->before, OPERANDS_LENGTH);
	combine(access, operands->after, operands->sent);
	return 0;
}

void operands_free(struct operands *operands)
{
	free(take_pointer(&operands->sent));
}

int operands_check(const struct operands *operands, uint8_t *target)
{
	if (content_check(target, operands->after, OPERANDS_LENGTH) < 0)
		return -1;
	memcpy(target, operands->before, OPERANDS_LENGTH);
	return 0;
}
