# What is in the tree, and the flags that each kind of source gets.

# $(call find,FOLDERS,PATTERN): the files at any depth that match a make pattern.
find = $(sort $(foreach entry,$(wildcard $(addsuffix /*,$1)), \
	$(filter $2,$(entry)) $(call find,$(entry),$2)))
objects = $(patsubst %,$(BUILD)/%.o,$(basename $1))

RUNTIME_SOURCES  := $(wildcard bpf/node.bpf.c bpf/function.bpf.c bpf/stub.bpf.c bpf/offload.bpf.c)
HANDLER_SOURCES  := $(sort $(wildcard handlers/*.c))
TOOL_BPF_SOURCES := $(call find,tools,%.bpf.c)
BPF_SOURCES      := $(RUNTIME_SOURCES) $(HANDLER_SOURCES) $(TOOL_BPF_SOURCES)
LIBRARY_SOURCES  := $(call find,loader,%.c)
RANK_SOURCES     := $(sort $(wildcard tools/bench/rank/*.c))
PRELOAD_SOURCES  := $(call find,tools/mpi/library tools/mpi/transport,%.c)
PEER_SOURCES     := $(sort $(wildcard tools/bench/peer/*.c))
TOOL_SOURCES     := $(filter-out %.bpf.c $(PEER_SOURCES) $(RANK_SOURCES) $(PRELOAD_SOURCES), \
	$(call find,tools,%.c))
EXAMPLE_SOURCES  := $(wildcard examples/*.c)
SUPPORT_SOURCES  := $(wildcard tests/support/*.c)
TEST_SOURCES     := $(sort $(wildcard tests/unit/*.c tests/net/*.c tests/guest/*.c))
PUBLIC_HEADERS   := $(call find,include/spinet,%.h)
HANDLER_HEADERS  := $(filter $(addprefix include/spinet/,atomic.h element.h handler.h handler/% \
	layout.h status.h),$(PUBLIC_HEADERS))

# These are compiled by `spinet build`, as a user's would be.
USER_HANDLER_SOURCES := $(foreach source,$(call find,examples tests,%.c), \
	$(if $(findstring /handlers/,$(source)),$(source)))

WARNINGS   := -Wall -Wextra -Wconversion -Werror
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -DSPINET_VERSION='"$(VERSION)"' -Iinclude

LIBRARY_FLAGS := $(HOST_FLAGS) $(WARNINGS) -Iloader
TOOL_FLAGS    := $(HOST_FLAGS) $(WARNINGS) -Itools
EXAMPLE_FLAGS := $(HOST_FLAGS) $(WARNINGS)
TEST_FLAGS    := $(HOST_FLAGS) -Wall -Wextra -Iloader -Itools -Itests

# The BPF target has no system folder of its own, and <linux/types.h> needs <asm/types.h>.
MULTIARCH := $(shell $(CC) -print-multiarch 2>/dev/null || echo $$(uname -m)-linux-gnu)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -fno-stack-protector \
	$(WARNINGS) -Iinclude -idirafter /usr/include/$(MULTIARCH)

# A function's source for the host, and its shared object: as in loader/function/.
SOURCE_FLAGS := -target bpf -std=gnu11 -ffreestanding -nostdlibinc -U__bpf__ -U__BPF__ \
	-DSPIN_SHARED_OBJECT -Iinclude
SHARED_OBJECT_FLAGS := -O2 -g -std=gnu11 -ffreestanding -fPIC -fvisibility=hidden -fsigned-char -fwrapv \
	-fno-strict-aliasing -fno-vectorize -fno-slp-vectorize -w -shared -nostdlib \
	-Wl,-z,noseparate-code

LIBRARIES := -lxdp -lbpf -ldw -lelf -lmnl -ljansson -lsodium -lpthread -ldl -lm

# The library itself needs none of these.
TOOL_LIBRARIES := -lyaml
