#include "support/access.h"

#include "endpoint/endpoint.h"

spinet_operation begun(spinet_operation operation)
{
	if (operation < 0)
		fail_msg("an operation does not begin: %s", spinet_error());
	return operation;
}

spinet_operation begin_put(const struct channel *channel, const void *data, uint64_t length,
			   uint64_t offset, const struct spinet_send_options *options)
{
	return begun(spinet_put(channel->sender->endpoint, channel->peer, data, length, 0, offset,
				options));
}

spinet_operation begin_get(const struct channel *channel, void *buffer, uint64_t length,
			   uint64_t offset, const struct spinet_send_options *options)
{
	return begun(spinet_get(channel->sender->endpoint, channel->peer, buffer, length, 0, offset,
				options));
}

spinet_operation begin_add(const struct channel *channel, uint64_t value, uint64_t offset,
			   const struct spinet_send_options *options)
{
	return begun(spinet_fetch_add(channel->sender->endpoint, channel->peer, value, 0, offset,
				      options));
}

struct spinet_event await_access(const struct channel *channel, spinet_operation operation)
{
	return await_delivered(channel->sender, operation, SPINET_OK);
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
