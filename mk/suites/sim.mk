# The simulator: tests/sim/README.md.

SIM_SCHEDULES ?= 2000
SIM_JOBS      ?= $(shell nproc)

SIM           := $(BUILD)/tests/sim/sim
SIM_SOURCES   := $(wildcard tests/sim/*.c)
SIM_RESIDENTS := $(foreach name,rendezvous broadcast unpack,$(BUILD)/tests/sim/handlers/$(name).o)
SIM_MACHINE   := $(BUILD)/tests/sim/machine.o
SIM_MAIN      := $(BUILD)/tests/sim/main.o
SIM_WORLD     := $(filter-out $(SIM_MACHINE) $(SIM_MAIN),$(call objects,$(SIM_SOURCES))) \
	$(SIM_RESIDENTS) $(BUILD)/loader/socket/table.o
SIM_FLAGS     := $(TEST_FLAGS) $(WARNINGS) -I.

SUITES += test-sim

# test.mk has made its rules by now, so this only hands the sources to the linter.
TEST_SOURCES += $(SIM_SOURCES)
$(BUILD)/tidy/tests/sim/machine.c.ok: TEST_FLAGS += -I.

.PHONY: test-sim sim-million

# bpf/ and handlers/ are written for clang.
SIM_CC = $(if $(findstring clang,$(CC)),$(CC),$(CLANG))

$(call objects,$(SIM_SOURCES)): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk
	$(call step,CC) $(SIM_CC) $(SIM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(SIM_RESIDENTS): $(BUILD)/tests/sim/handlers/%.o: handlers/%.c $(COMPILERS) mk/sources.mk
	$(call step,CC) $(SIM_CC) $(SIM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@ \
		-Dspin_header_handler=$*_header -Dspin_payload_handler=$*_payload \
		-Dspin_declared_sends=$*_sends

sim_link = $(call step,LINK) $(SIM_CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(SIM): $(SIM_MAIN) $(SIM_MACHINE) $(SIM_WORLD)
	$(sim_link)

test-sim: $(SIM)
	@$(SIM) --count 50 --twice
	@$(SIM) --count $(SIM_SCHEDULES)

sim-million: $(SIM)
	$(SIM) --count 1000000 --jobs $(SIM_JOBS)

-include $(patsubst %.o,%.d,$(call objects,$(SIM_SOURCES)) $(SIM_RESIDENTS))
