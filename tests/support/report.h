/*
 * Reading what nodes report. A path is keys and indices with spaces between them, such as
 * "drops checksum" or "interfaces 0 engine"; what it names must exist.
 */
#ifndef SPINET_TESTS_REPORT_H
#define SPINET_TESTS_REPORT_H

#include "cli/json.h"
#include "support/bed.h"

/* The caller owns these. */
json_t *parse_json(const char *text);
json_t *node_status(uint32_t host);
json_t *attachment_state(uint32_t host, const char *name);

json_t *member_at(json_t *root, const char *path);
uint64_t number_at(json_t *root, const char *path);
const char *text_at(json_t *root, const char *path);

uint64_t status_number(uint32_t host, const char *path);
size_t status_list_length(uint32_t host, const char *path);

/* The path begins inside the attachment's own state. */
uint64_t state_number(uint32_t host, const char *name, const char *path);

/* A number in an endpoint's row of the status, or 0 if it has no row. */
uint64_t endpoint_number(uint32_t host, const char *endpoint, const char *key);

pid_t service_pid(uint32_t host);

/* SIGSTOP until the teardown, which needs the service to close endpoints. */
void stop_service(uint32_t host);

/* SIGKILL for the service alone, whose standby takes over. */
void kill_service(uint32_t host);

/* SIGKILL for the service and its standby: to its peers, a host that has lost power. */
void kill_node(uint32_t host);

void assert_engine(uint32_t host, const char *engine);

/* Each waits until it is so. */
void await_receives(uint32_t host, const char *endpoint, uint64_t count);
void await_pending(uint32_t host, const char *endpoint, uint64_t count);
void await_nothing_in_flight(uint32_t host);
void await_empty_tables(uint32_t host); /* nor any receive or buffer */

#endif
