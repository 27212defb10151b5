# The simulator of ordered groups: tests/sim/README.md.

ORDER_SIM_SCHEDULES ?= 1000

ORDER_SIM         := $(BUILD)/tests/sim/order/sim
ORDER_SIM_SOURCES := $(wildcard tests/sim/order/*.c)
ORDER_SIM_WORLD   := $(call objects,$(ORDER_SIM_SOURCES) tests/sim/agenda.c tests/sim/main.c)
ORDER_SIM_BUGS    := $(notdir $(wildcard tests/sim/order/bugs/*))

ORDER_SIM_PLANTED := $(BUILD)/tests/sim/order/bugs

# The seeds up to 67 are sweeps, of which those up to 12 have three members. The rest are random.
ORDER_SIM_SWEEPS ?= 12
ORDER_SIM_RANDOM := --seed 68 --count $(ORDER_SIM_SCHEDULES)

SUITES += test-order-sim test-order-sim-bugs
TEST_SOURCES += $(ORDER_SIM_SOURCES)

.PHONY: test-order-sim test-order-sim-bugs test-order-sim-long $(ORDER_SIM_BUGS:%=test-order-sim-bug-%)

$(call objects,$(ORDER_SIM_SOURCES)) $(ORDER_SIM)-handlers.o: $(COMPILERS) mk/sources.mk
$(call objects,$(ORDER_SIM_SOURCES)): $(BUILD)/%.o: %.c
	$(call step,CC) $(SIM_CC) $(SIM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
$(ORDER_SIM)-handlers.o: handlers/order.c
	$(call step,CC) $(SIM_CC) $(SIM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(ORDER_SIM): $(ORDER_SIM_WORLD) $(ORDER_SIM)-handlers.o $(LIBRARY)
	$(link)

test-order-sim: $(ORDER_SIM)
	@$< --count $(ORDER_SIM_SWEEPS)
	@$< --seed 68 --count 20 --twice
	@$< $(ORDER_SIM_RANDOM)

test-long: test-order-sim-long
test-order-sim-long: $(ORDER_SIM)
	@$< --count 20000 --jobs $(SIM_JOBS)

# The changed source comes first, and so stands in for the sound one.
$(ORDER_SIM_BUGS:%=$(ORDER_SIM_PLANTED)/%/sim): $(ORDER_SIM_PLANTED)/%/sim: tests/sim/order/bugs/% \
		tests/sim/plant $(ORDER_SIM)
	$(call step,PLANT) mkdir -p $(@D)/handlers $(@D)/loader/order && tests/sim/plant $< $(@D)
	@$(SIM_CC) $(SIM_FLAGS) -Ihandlers $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -O0 -w \
		$(@D)/$$(sed -n 2p $<) $(ORDER_SIM_WORLD) $(ORDER_SIM)-handlers.o $(LIBRARY) \
		-Wl,--allow-multiple-definition,--as-needed $(LIBRARIES) -o $@

test-order-sim-bugs: $(ORDER_SIM_BUGS:%=test-order-sim-bug-%)

$(ORDER_SIM_BUGS:%=test-order-sim-bug-%): test-order-sim-bug-%: $(ORDER_SIM_PLANTED)/%/sim \
		test-order-sim
	@! $< $(ORDER_SIM_RANDOM) 2>$<.log || { echo 'the simulator misses $*' >&2; exit 1; }
	@found=$$(grep -o '^seed [0-9]*' $<.log) && \
		printf '  FOUND  %s at %s: %s\n' $* "$$found" "$$(sed -n '1s/.* ms  //p' $<.log)"

-include $(patsubst %.o,%.d,$(call objects,$(ORDER_SIM_SOURCES)) $(ORDER_SIM)-handlers.o)
