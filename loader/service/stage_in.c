/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The functions that jobs bring. Neither the checker nor the verifier keeps a handler from reading
 * what others have left in its CPU's workspace, so no code of a user's is loaded. The job says
 * which source it has, and gets the administrator's copy of that, with the job's parameters.
 */
#include <sodium.h>
#include <string.h>

#include "service/service.h"

static int find_model(const struct service *service, const json_t *request)
{
	const char *text = json_text_of(request, "digest");
	const char *function = json_text_of(request, "function");
	uint8_t digest[FUNCTION_DIGEST_SIZE] = { 0 };

	if (!text || !function ||
	    sodium_hex2bin(digest, sizeof(digest), text, strlen(text), NULL, NULL, NULL) != 0 ||
	    sodium_is_zero(digest, sizeof(digest)))
		return spinet_fail(EINVAL, "the request has no function");

	const uint32_t model = library_find_alike(service, digest);

	return model ? (int)model :
		       spinet_fail(
			       EPERM,
			       "%s is not listed on this node, or was built by another clang or spinet than the listed copy; an administrator can list it with `spinet library add NAME FILE --for-jobs`",
			       function);
}

static int check_name(const struct service *service, const char *name, uint32_t job)
{
	const uint32_t common = name ? library_find(service, name, 0) : 0;

	if (name_check("a function", name))
		return -EINVAL;
	if (common && !service->slots[common].object)
		return spinet_fail(EEXIST, "%s names a shipped function; choose another name",
				   name);
	return library_check_name(service, name, job);
}

static int begin_staging(struct service *service, struct client *client, const json_t *request,
			 uint32_t job)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const int model = find_model(service, request);
	int error = model < 0 ? model : slot_function(service, (uint32_t)model, &function);

	if (!error)
		error = function_take_values(function, json_object_get(request, "values"));
	if (error)
		return error;

	const struct slot_order order = { .name = json_text_of(request, "name"),
					  .function = function,
					  .shared_object = service->slots[model].shared_object,
					  .user = client->user,
					  .job = job,
					  .budget_ns = service->jobs[job].budget_ns };

	return load_for_client(service, client, &order);
}

int handle_stage_in(struct service *service, struct client *client, const struct letter *request,
		    struct letter *reply)
{
	const int job = job_requested(service, client, json_text_of(request->body, "job"));
	const uint32_t slot = client->prepared;
	int error = job < 0 ?
			    job :
			    check_name(service, json_text_of(request->body, "name"), (uint32_t)job);

	(void)reply;
	if (error)
		return error;
	if (!slot)
		return begin_staging(service, client, request->body, (uint32_t)job);
	if (service->slots[slot].job != (uint32_t)job)
		return spinet_fail(ENOENT, "the job was released meanwhile");
	error = library_list_prepared(service, client);
	if (!error)
		residence_grant(service, slot, (uint32_t)job);
	return error;
}
