# What runs on the guests: tests/guest/README.md.

# Between them these load the shipped functions, every call of the API, and the lab's programs.
GUEST_LOADS := functions:test_shipped functions:test_every_call lab

# Each test loads its nodes anew, which emulation makes slow. So these are a few that reach
# what tests/guest/node.c does not. Those of pktgen come last, as its module stays loaded.
GUEST_CORE := \
	files:test_ipv6_under_faults_on_two_queues \
	flows:test_echo_to_sockets \
	streams:test_from_ring_to_ring_under_faults \
	handler_sends:test_put_and_get_under_faults \
	pktgen:test_a_peer_is_swept \
	pktgen:test_a_signal_leaves_the_interface_as_it_was

GUEST_NET_TIMEOUT ?= 3600

GUEST_CORE_PROGRAMS := $(sort $(foreach test,$(GUEST_CORE), \
	$(BUILD)/tests/net/$(firstword $(subst :, ,$(test)))))
GUEST_NET_RUNS := $(patsubst run-net/%,run-guest-net/%,$(call runs,net))

.PHONY: test-net-guest

define guest_network
.PHONY: run-guest/loads@$1 run-guest/core@$1 $(GUEST_NET_RUNS:%=%@$1)
test-guest: run-guest/loads@$1 run-guest/node@$1 run-guest/core@$1
run-guest/loads@$1: $(BUILD)/tests/guest/functions $(BUILD)/tests/guest/lab guest-functions all
	$(RUN_ENVIRONMENT) tests/guest/run --timeout $(GUEST_TIMEOUT) $1 \
		tests/guest/each $(GUEST_LOADS:%=$(BUILD)/tests/guest/%)

run-guest/core@$1: $(GUEST_CORE_PROGRAMS) all
	$(RUN_ENVIRONMENT) tests/guest/run --timeout $(GUEST_TIMEOUT) $1 \
		tests/guest/each $(GUEST_CORE:%=$(BUILD)/tests/net/%)

test-net-guest: $(GUEST_NET_RUNS:%=%@$1)
$(GUEST_NET_RUNS:%=%@$1): run-guest-net/%@$1: $(BUILD)/tests/net/% all
	$(RUN_ENVIRONMENT) tests/guest/run --timeout $(GUEST_NET_TIMEOUT) $1 $$<
endef
$(foreach kernel,$(GUEST_KERNELS),$(eval $(call guest_network,$(kernel))))
