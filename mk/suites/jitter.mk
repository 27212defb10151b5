# Network tests whose threads are held up at random, which brings out races: `make jitter-net/NAME`
# or `make jitter-socket/NAME` runs one, and `make test-jitter` those of `make test`. No run can be
# repeated, so it is no part of CI.

JITTER_SOURCE := tests/jitter/jitter.c
JITTER        := $(BUILD)/tests/jitter/jitter.so

# test.mk has made its rules by now, so this only hands the source to the linter.
TEST_SOURCES += $(JITTER_SOURCE)

JITTER_RUNS := $(patsubst run-%,jitter-%,$(call runs,net)) $(ENGINE_TESTS:%=jitter-socket/%)

.PHONY: test-jitter $(JITTER_RUNS)

$(JITTER): $(JITTER_SOURCE) $(COMPILERS)
	$(call step,CC) $(CC) $(TEST_FLAGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $< -o $@

test-programs: $(JITTER)

$(JITTER_RUNS): jitter-%: $(JITTER)
	tests/jitter/with $(JITTER) $(MAKE) run-$*

test-jitter: test-programs test-other-clang
	tests/jitter/with $(JITTER) $(MAKE) --keep-going --output-sync -j$(NET_JOBS) test-engines \
		$(NET_TOGETHER)
