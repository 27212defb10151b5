# What `make install` and `make deb` give: `make run-install/NAME` runs tests/install/NAME.c.

INSTALL_SOURCES := $(wildcard tests/install/*.c)
INSTALL_TESTS   := $(INSTALL_SOURCES:%.c=$(BUILD)/%)
INSTALL_RUNS    := $(INSTALL_SOURCES:tests/%.c=run-%)

# One of them compiles the whole tree, and none has a tight deadline.
SUITES += test-install

.PHONY: test-install $(INSTALL_RUNS)

test-install: $(INSTALL_RUNS)

$(INSTALL_TESTS:=.o): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk
	$(call step,CC) $(CC) $(TEST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(INSTALL_TESTS): %: %.o $(SUPPORT_ARCHIVE) $(TOOL_ARCHIVE) $(LIBRARY)
	$(link) -lcmocka

$(INSTALL_RUNS): run-%: $(BUILD)/tests/% all
	$(run_net)

# `parts` looks at this build, installed there.
STAGE := $(abspath $(BUILD))/tests/install/stage
run-install/parts: export SPINET_STAGE := $(STAGE)/usr
run-install/parts: stage-for-tests

.PHONY: stage-for-tests
stage-for-tests: $(INSTALLED)
	@rm -rf $(STAGE)
	@$(call install_in,$(STAGE),/usr/lib)

# test.mk has made its rules by now, so this only hands the sources to the linter.
TEST_SOURCES += $(INSTALL_SOURCES) $(wildcard tests/install/programs/*.c)

-include $(INSTALL_TESTS:=.d)
