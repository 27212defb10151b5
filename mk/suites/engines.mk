# The network tests on other engines than `native`: `make run-socket/NAME` runs one program,
# `make test-net-socket` all of them, and `make test-engines` a choice for each setting.

ENGINE_SETTINGS := generic socket mixed
ENGINES_generic := generic
ENGINES_socket  := socket
ENGINES_mixed   := native,socket,generic

# The others name their engines themselves, or load no node.
ENGINE_TESTS := $(filter-out bench bench_mpi channels check check_timing doctor field_cases \
	interfaces lab manual mpi mpi_long offload_program paths pktgen routing routing_long schedulers socket \
	bench_jobs schedulers_long topologies,$(notdir $(call runs,net)))

# What most depends on the engine: how frames grow and are cloned in `generic`; all that `socket`
# does in the kernel's stead; and, between engines, the wire.
CHOSEN_generic := bad_packets streams
CHOSEN_socket  := bad_packets budget capture datatypes endpoints flows handler_memory handler_sends \
	jobs library matching moves remote_ends restarts stopped streams triggers trust upgrades
CHOSEN_mixed   := handler_sends streams

# `make test-long` adds these.
LONG_generic := files flows handler_sends
LONG_socket  := $(filter-out $(CHOSEN_socket) broadcast congestion examples limits races, \
	$(ENGINE_TESTS))
LONG_mixed   := broadcast directory stopped

NET_SUITES += test-engines

.PHONY: test-engines test-other-engines

define engine_setting
.PHONY: test-net-$1 $(ENGINE_TESTS:%=run-$1/%)
test-net-$1: $(ENGINE_TESTS:%=run-$1/%)
test-engines: $(CHOSEN_$1:%=run-$1/%)
test-other-engines: $(LONG_$1:%=run-$1/%)
$(ENGINE_TESTS:%=run-$1/%): run-$1/%: $(BUILD)/tests/net/% all
	SPINET_TEST_ENGINE=$(ENGINES_$1) $$(run_net)
endef
$(foreach setting,$(ENGINE_SETTINGS),$(eval $(call engine_setting,$(setting))))
