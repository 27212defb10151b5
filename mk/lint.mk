# The linters. The compiler's warnings are errors in every build.

# Releases of clang-format disagree about layout, so the version is fixed.
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY   ?= clang-tidy-14
LINT_JOBS    ?= $(shell nproc)

FORMATTED := $(call find,bpf examples handlers include loader tests tools,%.c %.h)
SCRIPTS    = $(shell grep -rlIE '^\#!.*[/ ](ba)?sh$$' $(wildcard .ci examples tests tools)) \
	$(wildcard tests/manual/*.sh)

# Some of the tests' handlers are wrong on purpose, so they are only checked for layout.
TIDY_BPF := $(BPF_SOURCES) $(filter examples/%,$(USER_HANDLER_SOURCES))

TIDY_MPI := $(RANK_SOURCES) $(PRELOAD_SOURCES) $(MPI_EXAMPLE_SOURCES)

stamps = $(1:%=$(BUILD)/tidy/%.ok)
TIDY_STAMPS := $(call stamps,$(TIDY_BPF) $(LIBRARY_SOURCES) $(TOOL_SOURCES) $(EXAMPLE_SOURCES) \
	$(PEER_SOURCES) $(TEST_SOURCES) $(SUPPORT_SOURCES) $(if $(MPIS),$(TIDY_MPI)))

.PHONY: lint lint-format lint-includes lint-shell lint-lua lint-tidy format

# The build is a prerequisite: in the second make it would race with whatever else the first builds.
lint: lint-format lint-includes lint-shell lint-lua all
	@$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(LINT_JOBS)) --output-sync lint-tidy

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(FORMATTED)

lint-includes:
	tools/check-includes

lint-shell:
	shellcheck $(SCRIPTS)

# Debian 12 has no checker of Lua's annotations, so only CI insists on one.
lint-lua:
	@if command -v lua-language-server >/dev/null || [ -n "$$CI" ]; then \
		lua-language-server --check tools/wireshark --checklevel=Hint \
			--logpath=$(BUILD)/lua/log --metapath=$(BUILD)/lua/meta; \
	else \
		echo 'lint-lua: skipped: no lua-language-server, and no micromamba for tools/bootstrap to get it with'; \
	fi

lint-tidy: $(TIDY_STAMPS)

format:
	@$(CLANG_FORMAT) -i $(FORMATTED)

$(call stamps,$(TIDY_BPF)): FLAGS = $(BPF_FLAGS)
$(call stamps,$(LIBRARY_SOURCES)): FLAGS = $(LIBRARY_FLAGS)
$(call stamps,$(TOOL_SOURCES)): FLAGS = $(TOOL_FLAGS)
$(call stamps,$(TIDY_MPI)): FLAGS = $(MPI_LINT_FLAGS)
$(call stamps,$(PEER_SOURCES)): FLAGS = $(PEER_FLAGS)
$(call stamps,$(EXAMPLE_SOURCES)): FLAGS = $(EXAMPLE_FLAGS)
$(call stamps,$(TEST_SOURCES) $(SUPPORT_SOURCES)): FLAGS = $(TEST_FLAGS)
$(TIDY_STAMPS): $(BUILD)/tidy/%.ok: % .clang-tidy $(wildcard tests/.clang-tidy)
	$(call step,TIDY) $(CLANG) $(FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(CLANG_TIDY) --quiet $< -- $(FLAGS) -fno-caret-diagnostics
	@touch $@

-include $(TIDY_STAMPS:.ok=.d)
