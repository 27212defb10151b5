/* The tags that prowler.c obeys. */
#ifndef SPINET_TESTS_PROWLER_H
#define SPINET_TESTS_PROWLER_H

enum prowl {
	PROWL_READ,
	PROWL_WRITE,
	PROWL_READ_RECEIVE,
	PROWL_COUNT,
	PROWL_EVENT,
	PROWL_PUT,
	PROWLS,
};

#endif
