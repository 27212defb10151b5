# Each tests/KIND/NAME.c is one cmocka program; `make run-KIND/NAME` builds and runs it alone.

OTHER_CLANG   ?= $(if $(findstring version 19.,$(shell $(CLANG) --version)),clang-14,clang-19)
GUEST_KERNELS ?= 6.1 6.12

# Network tests mostly wait, so `make test` runs this many programs at once. But races need
# every CPU, and congestion control would take a busy machine for a long path.
NET_JOBS  ?= 4
NET_ALONE := run-net/congestion run-net/races

# Left to `make test-long`.
NET_LONG   := $(patsubst tests/%.c,run-%,$(wildcard tests/net/bench*.c tests/net/*_long.c))
GUEST_LONG := run-guest/functions run-guest/neighbours run-guest/offload

# Seconds that one test program may take.
UNIT_TIMEOUT  ?= 60
NET_TIMEOUT   ?= 600
GUEST_TIMEOUT ?= 1800

# The programs that tools/bootstrap unpacks.
TOOL_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spinet/tools
export PATH := $(PATH):$(TOOL_CACHE)/bin
export SPINET_SCHEDULERS := $(TOOL_CACHE)/schedulers

TESTS           := $(TEST_SOURCES:%.c=$(BUILD)/%)
SUPPORT_ARCHIVE := $(BUILD)/libsupport.a
RUN_ENVIRONMENT := SPINET=$(abspath $(BINARY)) SPINET_SOURCE=$(CURDIR) \
	SPINET_OTHER=$(abspath $(BUILD)/$(OTHER_CLANG)/spinet)

runs = $(patsubst tests/%.c,run-%,$(filter tests/$1/%,$(TEST_SOURCES)))

NET_TOGETHER = $(filter-out $(NET_ALONE) $(NET_LONG),$(call runs,net))

.PHONY: test test-long test-programs test-unit test-net test-guest test-other-clang guest-functions
.PHONY: $(call runs,unit) $(call runs,net) $(call runs,guest)

$(SUPPORT_ARCHIVE): $(call objects,$(SUPPORT_SOURCES)) $(MANIFEST)
	$(archive)

$(TESTS): %: %.o $(SUPPORT_ARCHIVE) $(TOOL_ARCHIVE) $(LIBRARY)
	$(link) -lcmocka

# Other libraries, as oracles: for ciphers and hashes, for parity, and for the DFT example.
PEER_TESTS := $(addprefix $(BUILD)/tests/net/,algorithms algorithms_long call)
$(PEER_TESTS): $(PEER_OBJECTS)
$(PEER_TESTS): private LIBRARIES += $(foreach peer,$(PEERS),$(PEER_LINK_$(peer)))
$(addprefix $(BUILD)/tests/,unit/raid_code net/raid net/raid_long): private LIBRARIES += -lisal
$(BUILD)/tests/net/channels: private LIBRARIES += -lfftw3

test-programs: all $(TESTS)

# Tests that have deadlines do not share the machine with compilers.
# A file of mk/suites/ adds a target that has none to SUITES, or one of network tests to NET_SUITES.
test:
	$(MAKE) lint test-programs test-other-clang $(SUITES)
	$(MAKE) --output-sync test-unit
	$(MAKE) -j1 $(NET_ALONE)
	$(MAKE) --output-sync -j$(NET_JOBS) $(NET_SUITES) $(NET_TOGETHER)
	$(MAKE) --output-sync test-guest

test-unit: $(call runs,unit)
test-net: $(call runs,net)

# What does not fit into half an hour beside `make test`.
test-long:
	$(MAKE) test-programs test-other-clang
	$(MAKE) --output-sync -j$(NET_JOBS) $(NET_LONG) test-other-engines
	$(MAKE) --output-sync $(GUEST_LONG)

# For its warnings and its BPF programs. Neither depends on CFLAGS, and -O0 halves the time.
test-other-clang:
	$(MAKE) CLANG=$(OTHER_CLANG) BUILD=$(BUILD)/$(OTHER_CLANG) CFLAGS=-O0 all

$(call runs,unit): run-%: $(BUILD)/tests/% all
	$(RUN_ENVIRONMENT) timeout --verbose --kill-after 10 $(UNIT_TIMEOUT) $< </dev/null

run_net = $(RUN_ENVIRONMENT) timeout --verbose --kill-after 10 $(NET_TIMEOUT) $< </dev/null

$(call runs,net): run-%: $(BUILD)/tests/% all
	$(run_net)

# Each kernel is a target, run-guest/NAME@KERNEL, so that -j boots them side by side.
define guest_kernel
.PHONY: $(addsuffix @$1,$(call runs,guest))
$(call runs,guest): %: %@$1
$(addsuffix @$1,$(call runs,guest)): run-%@$1: $(BUILD)/tests/% all
	$(RUN_ENVIRONMENT) tests/guest/run --timeout $(GUEST_TIMEOUT) $1 $$<
endef
$(foreach kernel,$(GUEST_KERNELS),$(eval $(call guest_kernel,$(kernel))))

$(GUEST_KERNELS:%=run-guest/node@%): test-other-clang

# clang is slow under emulation, so the functions that the guests load are compiled beforehand.
GUEST_CLANGS  := clang-14 clang-19
GUEST_SOURCES := $(filter examples/% tests/guest/%,$(USER_HANDLER_SOURCES))

$(GUEST_KERNELS:%=run-guest/functions@%) test-programs: guest-functions

define guest_function
guest-functions: $(BUILD)/functions/$1-$(subst /,-,$(2:.c=.o))
$(BUILD)/functions/$1-$(subst /,-,$(2:.c=.o)): $2 $(BINARY)
	$$(call step,BPF) $(BINARY) build --compiler $1 $$< -o $$@
endef
$(foreach clang,$(GUEST_CLANGS),$(foreach source,$(GUEST_SOURCES), \
	$(eval $(call guest_function,$(clang),$(source)))))
$(foreach source,$(HANDLER_SOURCES),$(eval $(call guest_function,$(OTHER_CLANG),$(source))))
