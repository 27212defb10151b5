#include "cli/transfer/targets.h"

#include <string.h>

#include <spinet/hosts.h>

#include "cli/transfer/deadline.h"

/* A host file's slots are for ranks; a host gets one copy. */
static int read_host_file(const char *path, struct cli_list *list)
{
	struct spinet_hosts *hosts;
	AUTO_FREE char *text = NULL;
	size_t size;
	const int error = spinet_hosts_read(path, NULL, &hosts);

	if (error < 0)
		return cli_outcome(error);

	FILE *stream = open_memstream(&text, &size);

	for (size_t i = 0; stream && i < spinet_hosts_count(hosts); i++)
		if (spinet_hosts_slot(hosts, i) == 0)
			fprintf(stream, "%s%s", i ? "," : "", spinet_hosts_name(hosts, i));
	spinet_hosts_free(hosts);
	return stream && fclose(stream) == 0 ? cli_split_hosts(text, list) :
					       cli_fail("out of memory");
}

int targets_parse(struct targets *targets, const char *list, const char *endpoint)
{
	const int status = *list == '@' ? read_host_file(list + 1, &targets->hosts) :
					  cli_split_hosts(list, &targets->hosts);

	if (status != CLI_SUCCESS)
		return status;
	if (targets->hosts.count > SPINET_MAX_BROADCAST)
		return cli_wrong_call("%zu hosts are too many; a broadcast reaches %d",
				      targets->hosts.count, SPINET_MAX_BROADCAST);
	for (size_t i = 0; i < targets->hosts.count; i++) {
		const char *host = targets->hosts.items[i];
		char *address;

		if (strchr(host, '/'))
			return cli_wrong_call(
				"'%s' is not a host; name the endpoint with --endpoint", host);
		if (asprintf(&address, "%s/%s", host, endpoint) < 0)
			return cli_fail("out of memory");
		targets->addresses[i] = address;
	}
	targets->names = json_array();
	return targets->names ? CLI_SUCCESS : cli_fail("out of memory");
}

/* Two spellings of one host show only once both are resolved. */
static int add_reached(struct targets *targets, struct spinet_endpoint *endpoint, const char *host,
		       spinet_peer peer)
{
	char name[TRANSFER_PEER_NAME];

	if (spinet_peer_name(endpoint, peer, name, sizeof(name)) < 0)
		return cli_fail("%s: %s", host, spinet_error());
	for (size_t i = 0; i < targets->reached; i++)
		if (strcmp(name, json_string_value(json_array_get(targets->names, i))) == 0)
			return cli_wrong_call("%s and %s are the same host; name each host once",
					      targets->reached_hosts[i], host);
	if (json_array_append_new(targets->names, json_any_text(name)) < 0)
		return cli_fail("out of memory");
	targets->reached_hosts[targets->reached] = host;
	targets->peers[targets->reached++] = peer;
	return CLI_SUCCESS;
}

static int cannot_connect(const struct targets *targets, int error)
{
	if (error != -EINTR || !deadline_passed())
		return cli_fail("%s", spinet_error());
	for (size_t i = 0; i < targets->hosts.count; i++)
		cli_note("%s: not delivered: %s while connecting", targets->hosts.items[i],
			 deadline_text());
	return CLI_FAILURE;
}

int targets_connect(struct targets *targets, struct spinet_endpoint *endpoint)
{
	spinet_peer peers[SPINET_MAX_BROADCAST];
	uint32_t statuses[SPINET_MAX_BROADCAST];
	const int failed = spinet_connect_all(endpoint, (const char *const *)targets->addresses,
					      targets->hosts.count, peers, statuses);
	int status = CLI_SUCCESS;

	if (failed < 0)
		return cannot_connect(targets, failed);
	for (size_t i = 0; i < targets->hosts.count && status == CLI_SUCCESS; i++) {
		const char *host = targets->hosts.items[i];

		if (peers[i] != SPINET_ANY_PEER)
			status = add_reached(targets, endpoint, host, peers[i]);
		else
			cli_note("%s: cannot connect: %s", host, spinet_status_text(statuses[i]));
	}
	return status == CLI_SUCCESS && targets->reached == 0 ? CLI_FAILURE : status;
}

int targets_outcome(const struct targets *targets, const struct transfer *transfer, uint32_t status)
{
	bool each_has_its_own = false;

	for (size_t i = 0; i < targets->reached; i++)
		each_has_its_own |= targets->statuses[i] != SPINET_OK;
	for (size_t i = 0; i < targets->reached; i++) {
		const uint32_t own = each_has_its_own ? targets->statuses[i] : status;

		if (own != SPINET_OK)
			cli_note("%s: not delivered: %s", targets->reached_hosts[i],
				 transfer_reason(transfer, own));
	}
	return status == SPINET_OK && targets->reached == targets->hosts.count ? CLI_SUCCESS :
										 CLI_FAILURE;
}

json_t *targets_json(const struct targets *targets)
{
	return json_incref(targets->reached == 1 ? json_array_get(targets->names, 0) :
						   targets->names);
}

void cleanup_targets(struct targets *targets)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets->addresses); i++)
		free(targets->addresses[i]);
	free(targets->hosts.items);
	json_decref(targets->names);
}
