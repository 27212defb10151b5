# A second build under $(BUILD)/sanitize, with ASan, UBSan and libFuzzer's coverage. The targets here
# and in fuzz.mk call make again to work in it.

SANITIZE_CC    ?= clang-14
SANITIZE_FLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,fuzzer-no-link \
	-fno-sanitize-recover=all -DSANITIZED

# Quick network tests that between them reach most of the library and the service.
SANITIZED_NET_TESTS ?= attachments directory bad_packets

SANITIZED := BUILD=$(BUILD)/sanitize CC=$(SANITIZE_CC) CFLAGS='$(SANITIZE_FLAGS)'

SUITES     += test-sanitize
NET_SUITES += test-net-sanitized

.PHONY: sanitized-programs test-sanitize test-net-sanitized

ifeq ($(CFLAGS),$(SANITIZE_FLAGS))
$(BINARY) $(TESTS) $(FUZZ_PROGRAMS): $(BUILD)/tests/fuzz/support/realloc.o
endif

# One make builds for every suite, as two in the same folder would race.
sanitized-programs:
	$(MAKE) $(SANITIZED) all fuzz-programs \
		$(patsubst run-%,$(BUILD)/sanitize/tests/%,$(call runs,unit) $(SANITIZED_NET_TESTS:%=run-net/%))

test-sanitize: sanitized-programs
	tests/fuzz/watch $(MAKE) $(SANITIZED) UNIT_TIMEOUT=$(NET_TIMEOUT) test-unit

test-net-sanitized: sanitized-programs
	tests/fuzz/watch $(MAKE) $(SANITIZED) $(SANITIZED_NET_TESTS:%=run-net/%)

# `make sanitized-net/NAME` and `make sanitized-unit/NAME` build and run one test.
SANITIZED_RUNS := $(patsubst run-%,sanitized-%,$(call runs,unit) $(call runs,net))
.PHONY: $(SANITIZED_RUNS)
$(SANITIZED_RUNS): sanitized-%:
	tests/fuzz/watch $(MAKE) $(SANITIZED) run-$*
