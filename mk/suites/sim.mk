# The simulator: tests/sim/README.md.

SIM_SCHEDULES ?= 2000
SIM_JOBS      ?= $(shell nproc)

SIM           := $(BUILD)/tests/sim/sim
SIM_SOURCES   := $(wildcard tests/sim/*.c)
SIM_SHIPPED := $(foreach name,rendezvous broadcast unpack,$(BUILD)/tests/sim/handlers/$(name).o)
SIM_MACHINE   := $(BUILD)/tests/sim/machine.o
SIM_MAIN      := $(BUILD)/tests/sim/main.o
SIM_WORLD     := $(filter-out $(SIM_MACHINE) $(SIM_MAIN),$(call objects,$(SIM_SOURCES))) \
	$(SIM_SHIPPED) $(BUILD)/loader/socket/table.o
SIM_BUGS      := $(notdir $(wildcard tests/sim/bugs/*))
SIM_PLANTED   := $(BUILD)/tests/sim/bugs
SIM_FLAGS     := $(TEST_FLAGS) $(WARNINGS) -I.

SUITES += test-sim test-sim-bugs

# test.mk has made its rules by now, so this only hands the sources to the linter.
TEST_SOURCES += $(SIM_SOURCES)
$(BUILD)/tidy/tests/sim/machine.c.ok: TEST_FLAGS += -I.

.PHONY: test-sim test-sim-bugs sim-million $(SIM_BUGS:%=test-sim-bug-%)

# bpf/ and handlers/ are written for clang.
SIM_CC = $(if $(findstring clang,$(CC)),$(CC),$(CLANG))

$(call objects,$(SIM_SOURCES)): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk
	$(call step,CC) $(SIM_CC) $(SIM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(SIM_SHIPPED): $(BUILD)/tests/sim/handlers/%.o: handlers/%.c $(COMPILERS) mk/sources.mk
	$(call step,CC) $(SIM_CC) $(SIM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@ \
		-Dspin_header_handler=$*_header -Dspin_payload_handler=$*_payload \
		-Dspin_completion_handler=$*_completion -Dspin_declared_sends=$*_sends

sim_link = $(call step,LINK) $(SIM_CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(SIM): $(SIM_MAIN) $(SIM_MACHINE) $(SIM_WORLD)
	$(sim_link)

# Two seeds are rare ones. In 143210, messages bounce behind a short one whose forward has to wait.
# In 473792, a forward is cut anew as it begins.
test-sim: $(SIM)
	@$(SIM) --count 50 --twice
	@$(SIM) --seed 143210
	@$(SIM) --seed 473792
	@$(SIM) --count $(SIM_SCHEDULES)

sim-million: $(SIM)
	$(SIM) --count 1000000 --jobs $(SIM_JOBS)

# The sound machine stands for every source that the planted one is made from.
$(SIM_BUGS:%=$(SIM_PLANTED)/%/machine.o): $(SIM_PLANTED)/%/machine.o: tests/sim/bugs/% \
		tests/sim/plant $(SIM_MACHINE)
	$(call step,PLANT) tests/sim/plant $< $(@D)
	@$(SIM_CC) -I$(@D) -I$(@D)/loader $(SIM_FLAGS) $(CPPFLAGS) -O0 -w -c tests/sim/machine.c -o $@

$(SIM_BUGS:%=$(SIM_PLANTED)/%/sim): %/sim: %/machine.o $(SIM_MAIN) $(SIM_WORLD)
	$(sim_link)

test-sim-bugs: $(SIM_BUGS:%=test-sim-bug-%)

# These seeds pass without the bug, so it is the cause.
$(SIM_BUGS:%=test-sim-bug-%): test-sim-bug-%: $(SIM_PLANTED)/%/sim test-sim
	@! $< --count $(SIM_SCHEDULES) 2>$<.log || { echo 'the simulator misses $*' >&2; exit 1; }
	@found=$$(grep -o '^seed [0-9]*' $<.log) && \
		printf '  FOUND  %s at %s: %s\n' $* "$$found" "$$(sed -n '1s/.* ms  //p' $<.log)"

$(BUILD)/tests/fuzz/packets: $(SIM_MACHINE) $(SIM_WORLD)
FUZZ_RUNS_packets := 3000

-include $(patsubst %.o,%.d,$(call objects,$(SIM_SOURCES)) $(SIM_SHIPPED))
