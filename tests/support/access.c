#include "support/access.h"

#include "endpoint/endpoint.h"

spinet_operation begun(spinet_operation operation)
{
	if (operation < 0)
		fail_msg("an operation does not begin: %s", spinet_error());
	return operation;
}

spinet_operation begin_put(const struct couple *couple, const void *data, uint64_t length,
			   uint64_t offset, const struct spinet_send_options *options)
{
	return begun(spinet_put(couple->sender->endpoint, couple->peer, data, length, 0, offset,
				options));
}

spinet_operation begin_get(const struct couple *couple, void *buffer, uint64_t length,
			   uint64_t offset, const struct spinet_send_options *options)
{
	return begun(spinet_get(couple->sender->endpoint, couple->peer, buffer, length, 0, offset,
				options));
}

spinet_operation begin_add(const struct couple *couple, uint64_t value, uint64_t offset,
			   const struct spinet_send_options *options)
{
	return begun(spinet_fetch_add(couple->sender->endpoint, couple->peer, value, 0, offset,
				      options));
}

struct spinet_event await_access(const struct couple *couple, spinet_operation operation)
{
	return await_delivered(couple->sender, operation, SPINET_OK);
}

void flush_all(struct app *app)
{
	struct spinet_event event;

	assert_succeeds(spinet_flush(app->endpoint, SPINET_ANY_PEER, PATIENCE_NS));
	while (spinet_poll(app->endpoint, &event, 1) > 0)
		assert_int_equal(event.status, SPINET_OK);
	assert_int_equal(app->endpoint->sends.count, 0);
}

uint64_t *app_words(struct app *app, uint64_t count)
{
	const uint64_t size = count * sizeof(uint64_t);

	return memset(app_region(app, 0, size, REMOTE_RIGHTS), 0, size);
}

uint64_t word_at(const uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}
