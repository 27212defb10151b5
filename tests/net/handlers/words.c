/* Applies the atomics to its state, with the tag as operand, and shows parameters of each kind. */
#include <spinet/handler.h>

enum colour {
	RED,
	GREEN,
	BLUE
};

struct words {
	uint64_t ored, anded, xored, swapped, first;
	uint64_t before_swap;
	uint32_t sum;
	uint32_t colour;
	uint32_t letter;
	uint32_t byte;
	uint32_t last_data;
	uint32_t tags[4];
};
SPIN_ATTACHMENT_STATE(struct words);
SPIN_PARAMETER(enum colour, colour, RED);
SPIN_ARRAY_PARAMETER(char, name, 8, "abc");
SPIN_ARRAY_PARAMETER(uint8_t, secret, 2, { 0 });

SPIN_HEADER_HANDLER(ctx, header)
{
	struct words *words = spin_attachment_state(ctx);

	spin_or(&words->ored, header->tag);
	spin_xor(&words->xored, header->tag);
	if (spin_compare_swap(&words->first, 0, header->tag) == 0)
		spin_or(&words->anded, UINT64_MAX);
	spin_and(&words->anded, header->tag);
	words->before_swap = spin_swap(&words->swapped, header->tag);
	spin_add(&words->sum, (uint32_t)header->tag);
	spin_add(&words->tags[spin_index(header->tag, 4)], 1);
	words->colour = colour;
	words->letter = (uint32_t)name[1];
	words->byte = secret[1];
	if (header->data_length >= sizeof(words->last_data))
		spin_header_data(ctx, header->data_length - sizeof(words->last_data),
				 &words->last_data);
	return SPIN_CONSUME;
}
