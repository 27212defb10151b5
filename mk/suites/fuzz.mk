# Each tests/fuzz/NAME.c is one libFuzzer target, built as sanitize.mk says. A target that needs more
# objects or archives names them as prerequisites of $(BUILD)/tests/fuzz/NAME.

FUZZ_SECONDS ?= 60

# The runs of each target in `make test-fuzz`. FUZZ_RUNS_NAME sets another number for one.
FUZZ_RUNS         ?= 60000
FUZZ_RUNS_object  := 4000
FUZZ_RUNS_service := 300

FUZZ_SOURCES         := $(sort $(wildcard tests/fuzz/*.c))
FUZZ_SUPPORT_SOURCES := $(wildcard tests/fuzz/support/*.c)
FUZZ_NAMES           := $(FUZZ_SOURCES:tests/fuzz/%.c=%)
FUZZ_PROGRAMS        := $(FUZZ_SOURCES:%.c=$(BUILD)/%)
FUZZ_OBJECTS         := $(call objects,$(FUZZ_SOURCES) $(FUZZ_SUPPORT_SOURCES))
FUZZ_ARCHIVE         := $(BUILD)/libfuzz.a
FUZZ_FUNCTION        := $(BUILD)/tests/fuzz/handlers/kinds.o

SUITES += test-fuzz

# test.mk has made its rules by now, so this only hands the sources to the linter.
TEST_SOURCES += $(FUZZ_SOURCES) $(FUZZ_SUPPORT_SOURCES)

.PHONY: test-fuzz fuzz-programs $(foreach kind,fuzz test-fuzz,$(FUZZ_NAMES:%=$(kind)-%))

$(FUZZ_FUNCTION): tests/fuzz/handlers/kinds.c $(HANDLER_HEADERS) $(COMPILERS)
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c $< -o $@

$(BUILD)/tests/fuzz/support/kinds.o $(BUILD)/tests/fuzz/object.o: $(FUZZ_FUNCTION)

$(FUZZ_OBJECTS): FLAGS = $(TEST_FLAGS) -I$(BUILD)
$(FUZZ_OBJECTS): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk
	$(call step,CC) $(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(FUZZ_ARCHIVE): $(call objects,$(FUZZ_SUPPORT_SOURCES))
	$(archive)

$(FUZZ_PROGRAMS): %: %.o $(FUZZ_ARCHIVE) $(TOOL_ARCHIVE) $(LIBRARY)
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $(filter %.o,$^) \
		-Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(FUZZ_LDFLAGS) \
		-Wl,--as-needed $(LIBRARIES) $(TOOL_LIBRARIES) -o $@

# support/stage*.c replace what surrounds the node service. ld 2.40 crashes if it wraps a variable
# whose own object is left out, hence -u.
STAGE_WRAPS = $(shell sed -n 's/^[a-z].* __wrap_\([a-z_]*\).*/\1/p' tests/fuzz/support/stage*.c)
$(BUILD)/tests/fuzz/service: FUZZ_LDFLAGS = $(foreach name,$(STAGE_WRAPS),-u $(name) -Wl,--wrap=$(name))

fuzz-programs: $(FUZZ_PROGRAMS)

# FUZZ_SEEDS_NAME lists files to start from, beside the lines of tests/fuzz/NAME.seeds.
FUZZ_SEEDS_object = $(patsubst %.c,$(BUILD)/sanitize/%.o,$(HANDLER_SOURCES) tests/fuzz/handlers/kinds.c)

# $(call fuzz,MODE,AMOUNT) is the recipe line that runs the target $*.
fuzz = tests/fuzz/run $1 $2 $(BUILD)/sanitize/tests/fuzz/$* $(FUZZ_SEEDS_$*)

test-fuzz: $(FUZZ_NAMES:%=test-fuzz-%)

$(FUZZ_NAMES:%=test-fuzz-%): test-fuzz-%: sanitized-programs
	@$(call fuzz,--runs,$(or $(FUZZ_RUNS_$*),$(FUZZ_RUNS)))

$(FUZZ_NAMES:%=fuzz-%): fuzz-%:
	$(MAKE) $(SANITIZED) $(BUILD)/sanitize/tests/fuzz/$*
	$(call fuzz,--seconds,$(FUZZ_SECONDS))

-include $(FUZZ_OBJECTS:.o=.d)
