/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gets and sends to an array's holders, and waiting for them. */
#include <spinet/remote.h>

#include "raid/client.h"

#define EVENTS_AT_ONCE 32

/* Of waiting with no errand's end. The node itself gives a silent host up well before the second.
 */
#define PROBE_AFTER_NS	 (250 * MILLISECOND_NS)
#define CANCEL_AFTER_NS	 (30 * SECOND_NS)
#define ABANDON_AFTER_NS (60 * SECOND_NS)

/* A fault of this node's must not cost the array a member. */
static bool is_silence(uint32_t status)
{
	return status == SPINET_PEER_SILENT || status == SPINET_NO_ROUTE ||
	       status == SPINET_STALLED || status == SPINET_WRONG_SECRET;
}

static void note_failure(struct spinet_raid *raid, int error)
{
	if (!raid->result || raid->result == AGAIN)
		raid->result = error;
	raid->is_current = false;
}

int raid_connect(struct spinet_raid *raid, uint32_t holders)
{
	struct address_text texts[HOLDERS];
	const char *addresses[HOLDERS];
	struct contact *contacts[HOLDERS];
	spinet_peer peers[HOLDERS];
	uint32_t statuses[HOLDERS];
	size_t count = 0;

	each_bit(holder, holders) {
		contacts[count] = &raid->contacts[holder];
		if (contacts[count]->peer || contacts[count]->silence)
			continue;
		texts[count] = holder_address(raid, &contacts[count]->who, holder == WITNESS);
		addresses[count] = texts[count].text;
		count++;
	}

	int error =
		count ? spinet_connect_all(raid->endpoint, addresses, count, peers, statuses) : 0;

	const bool has_outcomes = error >= 0;

	for (size_t i = 0; i < count && has_outcomes; i++) {
		contacts[i]->peer = peers[i];
		contacts[i]->silence = is_silence(statuses[i]) ? statuses[i] : 0;
		if (statuses[i] == SPINET_NO_CONNECTIONS || statuses[i] == SPINET_OTHER_ADDRESS)
			error = spinet_fail(ECONNREFUSED, "%s: %s", addresses[i],
					    spinet_status_text(statuses[i]));
	}
	return MIN(error, 0);
}

static struct errand *free_errand(struct spinet_raid *raid)
{
	struct errand *errand = raid->errands;

	while (errand->operation)
		errand++;
	return errand;
}

static void start(struct spinet_raid *raid, struct errand *errand, struct errand started)
{
	if (started.operation > 0) {
		*errand = started;
		raid->underway++;
		raid->contacts[started.holder].is_probed |= started.is_probe;
		return;
	}
	note_failure(raid, (int)started.operation);
}

/* Gives room for an errand, or NULL. Its outcome is a failure until it has ended well. */
static struct errand *prepare(struct spinet_raid *raid, uint32_t holder, uint32_t *outcome)
{
	raid_drain_to(raid, MOST_UNDERWAY - 1);
	if (outcome)
		*outcome = SPINET_PEER_CLOSED;
	if (raid->is_broken || !raid->contacts[holder].peer) {
		note_failure(raid, AGAIN);
		return NULL;
	}
	return free_errand(raid);
}

static void start_get(struct spinet_raid *raid, struct errand *errand, struct errand get,
		      void *buffer, uint64_t length, uint64_t offset)
{
	SPINET_OPTIONS(spinet_send_options, options, .context = errand, .more = true);

	get.operation = spinet_get(raid->endpoint, raid->contacts[get.holder].peer, buffer, length,
				   SPIN_RAID_REGION, offset, &options);
	start(raid, errand, get);
}

void raid_get(struct spinet_raid *raid, uint32_t holder, void *buffer, uint64_t length,
	      uint64_t offset, uint32_t *outcome)
{
	struct errand *errand = prepare(raid, holder, outcome);

	if (errand)
		start_get(raid, errand, (struct errand){ .outcome = outcome, .holder = holder },
			  buffer, length, offset);
}

/* A request to install is in the holder's mailbox, with its label after it. */
void raid_send(struct spinet_raid *raid, uint32_t holder, const struct spin_raid_request *request,
	       uint64_t tag, const void *data, uint64_t length, uint32_t *outcome)
{
	struct errand *errand = prepare(raid, holder, outcome);
	SPINET_OPTIONS(spinet_send_options, options, .tag = tag, .context = errand,
		       .header_data = request,
		       .header_data_length = request->operation == SPIN_RAID_INSTALL ?
						     sizeof(raid->mailboxes->install) :
						     sizeof(*request));

	if (!errand)
		return;
	raid->sent_gate = request->gate;
	start(raid, errand,
	      (struct errand){ .operation = spinet_send(raid->endpoint, raid->contacts[holder].peer,
							data, length, &options),
			       .outcome = outcome,
			       .holder = holder,
			       .is_send = true });
}

static void cancel_sends(struct spinet_raid *raid)
{
	for (size_t i = 0; i < ARRAY_SIZE(raid->errands); i++) {
		if (raid->errands[i].operation && raid->errands[i].is_send)
			spinet_cancel(raid->endpoint, raid->errands[i].operation);
	}
}

/*
 * A message to a member that has lost its memory waits there for good. And one that is silent to
 * another member is best found silent by this client in the same ten seconds.
 */
static void probe(struct spinet_raid *raid)
{
	bool has_send = false;

	for (size_t i = 0; i < ARRAY_SIZE(raid->errands); i++)
		has_send |= raid->errands[i].operation && raid->errands[i].is_send;
	for (uint32_t holder = 0; holder < HOLDERS && has_send; holder++) {
		const struct contact *contact = &raid->contacts[holder];

		if (contact->peer && !contact->is_probed && raid->reached >> holder & 1)
			start_get(raid, free_errand(raid),
				  (struct errand){ .holder = holder, .is_probe = true },
				  &raid->mailboxes[holder].probe, sizeof(uint64_t), 0);
	}
}

/* A session of another client's refuses and fails messages. */
static bool is_interference(uint32_t status)
{
	return status == SPINET_REFUSED || status == SPINET_HANDLER_FAILED ||
	       status == SPINET_CANCELLED;
}

static void take_failure(struct spinet_raid *raid, const struct errand *errand,
			 const struct spinet_event *event)
{
	struct contact *contact = &raid->contacts[errand->holder];
	const uint32_t status = event->status;
	const uint32_t cause = status == SPINET_MISSED ? (uint32_t)event->value : status;

	if (event->peer == contact->peer && is_silence(status))
		contact->silence = status;
	/* Connecting again gives the same connection, if that is still good. */
	if (event->peer == contact->peer && status != SPINET_MISSED && !is_interference(status))
		contact->peer = SPINET_ANY_PEER;
	if (!is_interference(cause))
		raid->cause = cause;
	note_failure(raid, AGAIN);
}

/* Says whether it was an errand of the caller's. */
static bool take_end(struct spinet_raid *raid, const struct spinet_event *event)
{
	struct errand *errand = event->context;
	const struct errand ended = *errand;

	*errand = (struct errand){ 0 };
	raid->underway--;
	if (ended.outcome)
		*ended.outcome = event->status;
	if (event->status)
		take_failure(raid, &ended, event);
	if (!ended.is_probe)
		return true;
	raid->contacts[ended.holder].is_probed = false;
	if (event->status || gate_of(raid->mailboxes[ended.holder].probe) >
				     frozen_gate(raid->sent_gate >> SPIN_RAID_EPOCH_SHIFT))
		cancel_sends(raid);
	return false;
}

/* Waits until at most so many errands are under way. */
void raid_drain_to(struct spinet_raid *raid, uint32_t most)
{
	struct spinet_event events[EVENTS_AT_ONCE];
	uint64_t quiet_ns = 0;

	while (raid->underway > most && !raid->is_broken) {
		const int count =
			spinet_wait(raid->endpoint, events, ARRAY_SIZE(events), PROBE_AFTER_NS);

		for (int i = 0; i < count; i++) {
			if (events[i].kind == SPINET_EVENT_DELIVERED && take_end(raid, &events[i]))
				quiet_ns = 0;
		}
		if (count > 0 || count == -EINTR)
			continue;
		quiet_ns += PROBE_AFTER_NS;
		raid->is_broken = count < 0 || quiet_ns > ABANDON_AFTER_NS;
		if (count < 0)
			note_failure(raid, count);
		else if (quiet_ns > CANCEL_AFTER_NS)
			cancel_sends(raid);
		else
			probe(raid);
	}
}

int raid_finish(struct spinet_raid *raid)
{
	raid_drain_to(raid, 0);

	const int result = raid->result;

	raid->result = 0;
	if (raid->is_broken && (!result || result == AGAIN))
		return spinet_fail(ETIMEDOUT,
				   "this node has stopped serving %s; open the array again",
				   raid->name);
	return result;
}
