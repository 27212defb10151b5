/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An accumulate is a put that names the library function of handlers/accumulate.c. */
#include <inttypes.h>

#include <internal/cleanup.h>
#include <spinet/accumulate.h>

#include "base/options.h"
#include "endpoint/endpoint.h"

static const char *const element_names[] = {
	[SPINET_UINT8] = "uint8_t",
	[SPINET_UINT16] = "uint16_t",
	[SPINET_UINT32] = "uint32_t",
	[SPINET_UINT64] = "uint64_t",
	[SPINET_INT8] = "int8_t",
	[SPINET_INT16] = "int16_t",
	[SPINET_INT32] = "int32_t",
	[SPINET_INT64] = "int64_t",
	[SPINET_FLOAT] = "float",
	[SPINET_DOUBLE] = "double",
	[SPINET_FLOAT_COMPLEX] = "float complex",
	[SPINET_DOUBLE_COMPLEX] = "double complex",
};

static const char *const operator_names[] = {
	[SPINET_SUM] = "sum",
	[SPINET_PRODUCT] = "product",
	[SPINET_MIN] = "minimum",
	[SPINET_MAX] = "maximum",
	[SPINET_AND] = "bitwise and",
	[SPINET_OR] = "bitwise or",
	[SPINET_XOR] = "bitwise exclusive or",
};

const char *element_name(uint32_t element)
{
	return element < ARRAY_SIZE(element_names) ? element_names[element] : "an unknown element";
}

const char *operator_name(uint32_t operation)
{
	return operation < ARRAY_SIZE(operator_names) ? operator_names[operation] :
							"an unknown operator";
}

int check_combination(struct spinet_combination how, uint64_t length)
{
	const uint32_t size = spinet_element_size(how.element);

	if (!size)
		return spinet_fail(EINVAL, "there is no element type %u", how.element);
	if (how.operation >= ARRAY_SIZE(operator_names))
		return spinet_fail(EINVAL, "there is no operator %u", how.operation);
	if (!spinet_element_has(how.element, how.operation))
		return spinet_fail(EINVAL, "%s has no %s", element_names[how.element],
				   operator_names[how.operation]);
	if (length % size)
		return spinet_fail(
			EINVAL, "the length, %" PRIu64 " bytes, is no multiple of the %u in one %s",
			length, size, element_names[how.element]);
	return 0;
}

spinet_operation spinet_accumulate(struct spinet_endpoint *endpoint, spinet_peer peer,
				   const void *data, uint64_t length, uint32_t region,
				   uint64_t offset, enum spinet_operator operation,
				   enum spinet_element element,
				   const struct spinet_send_options *options)
{
	const struct spinet_combination how = { operation, element };
	struct spinet_send_options put;
	int error = options_copy(&put, options);

	if (!error && (put.function || put.header_data_length))
		error = spinet_fail(EINVAL, "an accumulate takes no function or header data");
	if (!error)
		error = check_combination(how, length);
	if (error)
		return error;
	put.size = sizeof(put);
	put.function = "accumulate";
	put.header_data = &how;
	put.header_data_length = sizeof(how);
	return spinet_put(endpoint, peer, data, length, region, offset, &put);
}
