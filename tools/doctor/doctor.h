/* The trial: two nodes on a veth pair, in namespaces that nothing else can see. */
#ifndef SPINET_DOCTOR_DOCTOR_H
#define SPINET_DOCTOR_DOCTOR_H

#include <spinet/spinet.h>
#include <sys/types.h>

#include "internal/checkup.h"

#define TRIAL_INTERFACE "trial0"

enum trial_host {
	SENDER,
	RECEIVER,
	TRIAL_HOSTS,
};

struct trial {
	const char *engine;
	uint32_t mtu;
	const char *bpffs; /* to cover with one of its own, or NULL */
	bool is_root;	   /* otherwise it needs a user namespace */
	uid_t user;
	gid_t group;
	const struct spinet_function *function; /* counts "messages" and "bytes", and deposits */

	int networks[TRIAL_HOSTS];
	struct spinet_endpoint *endpoints[TRIAL_HOSTS];
	spinet_peer peer;
	char text[1024]; /* what the last stage showed, or why it failed */
};

/* Sets the trial's text. A stage returns this, with whether it passed. */
bool trial_says(struct trial *trial, bool passed, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

struct stage {
	const char *name;
	bool (*run)(struct trial *trial);
	const char *fix;
};

/* stages.c. The list ends with {}, and its first stage is sandbox_build(). */
extern const struct stage trial_stages[];

/* sandbox.c. Like fork(), but whatever the child starts or makes ends with it, and it with us. */
pid_t sandbox_fork(const struct trial *trial);
bool sandbox_build(struct trial *trial);
void sandbox_enter(const struct trial *trial, enum trial_host host);

/* trial.c. Adds a finding for the compiler, and for each stage. */
void trial_run(struct checkup *checkup);

#endif
