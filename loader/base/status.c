/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <internal/cleanup.h>
#include <spinet/base.h>

static const char *const texts[] = {
	[SPINET_OK] = "success",
	[SPINET_REFUSED] = "the receiver's function refused the message",
	[SPINET_TOO_LONG] = "the message is longer than its receive",
	[SPINET_TOO_SHORT] = "the message is shorter than its receive demands",
	[SPINET_NO_RECEIVE] = "no receive matched, and the receiver's function does not wait",
	[SPINET_VIOLATION] =
		"a violation: an access or a call that is not allowed; `spinet trace` on the receiver names a handler's",
	[SPINET_HANDLER_FAILED] = "a handler of the receiver's function failed the message",
	[SPINET_CANCELLED] = "cancelled",
	[SPINET_ABORTED] = "aborted: the other side cancelled, or its application ended",
	[SPINET_PEER_SILENT] =
		"the host does not answer; is it up, with spinet loaded on the same port?",
	[SPINET_PEER_CLOSED] = "the peer has closed the connection",
	[SPINET_NO_ENDPOINT] = "the host has no such endpoint, and cannot make one",
	[SPINET_NO_ROUTE] = "no interface with spinet loaded joins the two hosts",
	[SPINET_NO_FUNCTION] = "the function or attachment that it needs is not on the node",
	[SPINET_NO_ENTRY] = "its directory entry is empty; see `spinet directory set`",
	[SPINET_NO_RESOURCES] = "a table of the node is full",
	[SPINET_LOOP] = "forwarded more than 16 times; is there a loop in the directory?",
	[SPINET_MISSED] = "lost on the way: a host that it was forwarded to or through failed",
	[SPINET_UNLOADED] = "a node was unloaded",
	[SPINET_INVALID] = "the runtime found the request invalid",
	[SPINET_STALLED] =
		"the host answers, but no full segment reaches it; has the path a smaller MTU?",
	[SPINET_WRONG_SECRET] =
		"the two nodes do not have the same cluster secret; see `spinet load --secret`",
	[SPINET_NO_CONNECTIONS] =
		"a node has its limit of 16,127 connections, or a user its 12,288",
	[SPINET_OTHER_ADDRESS] =
		"the two endpoints are already connected, by another address of that host",
	[SPINET_NO_REGION] = "the peer has no such region open to this connection",
	[SPINET_NO_RIGHT] = "the region's rights do not allow that access",
	[SPINET_OUT_OF_BOUNDS] = "the access does not lie within the region",
	[SPINET_MISALIGNED] = "the access is not aligned to the size of its element",
	[SPINET_OVER_BUDGET] =
		"aborted: the receiver's function kept exceeding its time budget; see `spinet attach --budget`",
	[SPINET_BAD_PARAMETER] = "the function cannot work with these parameters",
	[SPINET_BAD_LENGTH] = "the function cannot work with data of this length",
	[SPINET_BAD_DATA] = "the data is damaged, or not what the function reads",
	[SPINET_NOT_GRANTED] = "the node has not granted that to this host; see `spinet grant`",
	[SPINET_NO_ORIGIN] =
		"a later stage replies, and only an active message tells it who the origin is",
	[SPINET_DISAGREED] = "the members of the group disagree",
	[SPINET_REPEATED] = "the receiver has had this message already",
	[SPINET_OTHER_OWNER] = "the endpoint belongs to another job or user",
};

const char *spinet_status_text(uint32_t status)
{
	return status < ARRAY_SIZE(texts) ? texts[status] :
					    "a failure that this release does not know";
}
