/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/shared_object.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <internal/cleanup.h>
#include <spinet/handler/abi.h>

#include "base/error.h"
#include "function/calls.h"
#include "function/code.h"
#include "socket/guard.h"

struct shared_object {
	void *handle;
	int file; /* open for as long as it is loaded, so that no other object has its path */
	char path[64];
};

DEFINE_CLEANUP(struct shared_object *, shared_object_close)
DEFINE_CLEANUP(Dwarf *, dwarf_end)

#define DEFINE_CALL(type, name, arguments, ...)                      \
	static type call_##name(struct xdp_md *frame, ##__VA_ARGS__) \
	{                                                            \
		guard_enter_runtime();                               \
                                                                     \
		const type result = spin_call_##name arguments;      \
                                                                     \
		guard_leave_runtime(__builtin_return_address(0));    \
		return result;                                       \
	}
EACH_CALL(DEFINE_CALL)

static int bind_calls(void *handle)
{
#define CALL_ENTRY(type, name, ...) { "spin_call_" #name, (void *)call_##name },
	static const struct {
		const char *symbol;
		void *code;
	} calls[] = { EACH_CALL(CALL_ENTRY) };
	size_t bound = 0;

	/* A function that was built by an earlier release lacks the later calls. */
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		void **pointer = dlsym(handle, calls[i].symbol);

		if (pointer) {
			*pointer = calls[i].code;
			bound++;
		}
	}
	return bound ? 0 : spinet_fail(ENOEXEC, "the shared object is not a function");
}

static int find_handlers(void *handle, struct process_function *function)
{
	for (size_t kind = 0; kind < HANDLER_KINDS; kind++) {
		function->handlers[kind] = (process_handler *)dlsym(handle, handler_symbols[kind]);
		if (!function->handlers[kind] && ((function->traits.handlers >> kind) & 1))
			return spinet_fail(ENOEXEC,
					   "the function lacks its %s handler in user space",
					   handler_names[kind]);
	}
	return 0;
}

/* dlopen() gives one handle for one inode, so each load has a copy. */
static int copy_file(int file)
{
	AUTO_CLOSE int copy = memfd_create("spinet-function", MFD_CLOEXEC);
	ssize_t count = copy < 0 ? -1 : 1;

	for (off_t offset = 0; count > 0;)
		count = TEMP_FAILURE_RETRY(sendfile(copy, file, &offset, 1U << 20));
	return count < 0 ? spinet_fail_errno("cannot copy the function") : take_fd(&copy);
}

static int load(struct shared_object *object)
{
	char self[16] = {};

	/* A debugger opens this path too, and to it "self" would be itself. */
	if (readlink("/proc/self", self, sizeof(self) - 1) < 0)
		return spinet_fail_errno("cannot load a function without /proc");
	snprintf(object->path, sizeof(object->path), "/proc/%s/fd/%d", self, object->file);
	object->handle = dlopen(object->path, RTLD_NOW | RTLD_LOCAL);
	return object->handle ? 0 : spinet_fail(ENOEXEC, "cannot load the function: %s", dlerror());
}

int shared_object_open(int file, struct process_function *function, struct shared_object **object)
{
	AUTO(shared_object_close) struct shared_object *opened = NULL;

	if (privileges_are_held())
		return spinet_fail(EPERM,
				   "handlers in user space never run as root or with a capability");
	opened = calloc(1, sizeof(*opened));
	if (!opened)
		return spinet_fail_errno("cannot load the function");
	opened->file = copy_file(file);

	int error = opened->file < 0 ? opened->file : load(opened);

	if (!error)
		error = bind_calls(opened->handle);
	if (!error)
		error = find_handlers(opened->handle, function);
	if (!error)
		*object = take_pointer(&opened);
	return error;
}

void shared_object_close(struct shared_object *object)
{
	if (!object)
		return;
	if (object->handle)
		dlclose(object->handle);
	/* If it would not go, its path must not be used again. */
	if (!object->handle || !dlopen(object->path, RTLD_NOW | RTLD_NOLOAD))
		cleanup_close(&object->file);
	free(object);
}

struct place {
	const char *file;
	int line;
};

static bool is_users(const struct place *place)
{
	return place->file && place->line && !strstr(place->file, "include/spinet/");
}

static struct place place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file;
	Dwarf_Word line;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) < 0 ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) < 0 ||
	    dwarf_getsrcfiles(unit, &files, NULL) < 0)
		return (struct place){};
	return (struct place){ dwarf_filesrc(files, file, NULL, NULL), (int)line };
}

static bool enter_scope(Dwarf_Die *scope, Dwarf_Addr address)
{
	int result = dwarf_child(scope, scope);

	while (result == 0 && dwarf_haspc(scope, address) <= 0)
		result = dwarf_siblingof(scope, scope);
	return result == 0;
}

/* Code that spinet's headers put there is placed at the innermost call in the user's file. */
static struct place find_place(Dwarf_Die *unit, Dwarf_Addr address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	struct place place = { line ? dwarf_linesrc(line, NULL, NULL) : NULL, 0 };

	if (line && dwarf_lineno(line, &place.line) == 0 && is_users(&place))
		return place;
	for (Dwarf_Die scope = *unit; enter_scope(&scope, address);) {
		const struct place call = place_of_call(unit, &scope);

		if (is_users(&call))
			place = call;
	}
	return place;
}

bool shared_object_locate(const struct shared_object *object, uintptr_t address, char *text,
			  size_t size)
{
	AUTO(dwarf_end) Dwarf *dwarf = dwarf_begin(object->file, DWARF_C_READ);
	struct link_map *map = NULL;
	Dwarf_CU *first = NULL;
	Dwarf_Die unit;

	/* A function is one unit, and clang writes no index of addresses. */
	if (!dwarf || dwarf_get_units(dwarf, NULL, &first, NULL, NULL, &unit, NULL) != 0 ||
	    dlinfo(object->handle, RTLD_DI_LINKMAP, &map) < 0)
		return false;

	const struct place place = find_place(&unit, address - map->l_addr);

	if (is_users(&place))
		snprintf(text, size, "%s:%d", place.file, place.line);
	return is_users(&place);
}
