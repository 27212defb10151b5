# Compiling, embedding and linking. V=1 shows the commands.

# The soname changes only if programs that were built against an earlier release would break.
SONAME := libspinet.so.0

BINARY         := $(BUILD)/spinet
SHARED_LIBRARY := $(BUILD)/libspinet.so.$(VERSION)
STATIC_LIBRARY := $(BUILD)/libspinet.a
EXAMPLES       := $(EXAMPLE_SOURCES:%.c=$(BUILD)/%)

# The same objects with their internal symbols, for the tools and the tests.
LIBRARY := $(BUILD)/libloader.a

MANUAL_PROGRAM := $(BUILD)/tools/manual/manual
MANUAL_OBJECTS := $(call objects,$(filter tools/manual/%,$(TOOL_SOURCES)))

VERSION_SCRIPT := loader/libspinet.map

MAIN_OBJECT     := $(BUILD)/tools/cli/main.o
BLOBS_OBJECT    := $(BUILD)/loader/embed/blobs.o
BPF_OBJECTS     := $(call objects,$(BPF_SOURCES))
HANDLER_OBJECTS := $(call objects,$(HANDLER_SOURCES))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))
TOOL_OBJECTS    := $(call objects,$(TOOL_SOURCES))
EXAMPLE_OBJECTS := $(call objects,$(EXAMPLE_SOURCES))
TEST_OBJECTS    := $(call objects,$(TEST_SOURCES) $(SUPPORT_SOURCES))
HOST_OBJECTS    := $(LIBRARY_OBJECTS) $(TOOL_OBJECTS) $(EXAMPLE_OBJECTS) $(TEST_OBJECTS)
TOOL_ARCHIVE    := $(BUILD)/libtools.a

# $(call step,VERB) begins a recipe line.
step = @mkdir -p $(@D); $(if $(V),set -x;,printf '  %-6s %s\n' $1 $(@:$(BUILD)/%=%);)

# Time stamps show neither a changed flag nor a removed source, so each is kept in a file that is
# rewritten only when it differs.
COMPILERS := $(BUILD)/compilers.list
MANIFEST  := $(BUILD)/sources.list
$(COMPILERS): CONTENT = $(CC) $(CLANG) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(VERSION)
$(MANIFEST): CONTENT = $(BPF_SOURCES) $(LIBRARY_SOURCES) $(TOOL_SOURCES) $(SUPPORT_SOURCES) \
	$(HANDLER_HEADERS)
$(COMPILERS) $(MANIFEST): FORCE
	@mkdir -p $(@D); echo '$(CONTENT)' | cmp -s - $@ || echo '$(CONTENT)' >$@
.PHONY: FORCE

$(BPF_OBJECTS): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) $(CARRY) -fdebug-prefix-map=$(CURDIR)=. \
		-MMD -MP -c $< -o $@

# What shipped functions include from beside them.
HANDLER_PARTS := $(call find,handlers,%.h)

# A shipped function carries its source as any other does, and comes ready for the host as well.
$(HANDLER_OBJECTS): CARRY = -DSPIN_SOURCE='"$(@:.o=.i)"'
$(foreach object,$(HANDLER_OBJECTS),$(eval $(object): $(object:.o=.i)))
$(HANDLER_OBJECTS:.o=.i): $(BUILD)/%.i: %.c $(HANDLER_HEADERS) $(HANDLER_PARTS) $(COMPILERS) \
		mk/sources.mk
	$(call step,CPP) $(CLANG) $(SOURCE_FLAGS) -E $< -o $@
$(HANDLER_OBJECTS:.o=.so): %.so: %.i
	$(call step,SHARED) $(CLANG) $(SHARED_OBJECT_FLAGS) -fdebug-prefix-map=$(CURDIR)=. $< -o $@

$(LIBRARY_OBJECTS): FLAGS = $(LIBRARY_FLAGS) -fPIC -fno-semantic-interposition
# bpf/ is written for clang.
$(BUILD)/loader/socket/runtime.o: private CC := $(CLANG)
$(TOOL_OBJECTS): FLAGS = $(TOOL_FLAGS) -I$(BUILD)
$(EXAMPLE_OBJECTS): FLAGS = $(EXAMPLE_FLAGS)
$(TEST_OBJECTS): FLAGS = $(TEST_FLAGS)
$(HOST_OBJECTS): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk mk/build.mk
	$(call step,CC) $(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Dependency files miss what .incbin reads. A tool embeds the BPF objects of its own folder.
$(foreach object,$(call objects,$(TOOL_BPF_SOURCES)), \
	$(eval $(filter $(dir $(object))%,$(TOOL_OBJECTS)): $(object)))
$(BUILD)/tools/demo/scenes.o: examples/handlers/totals.c

$(BLOBS_OBJECT): loader/embed/blobs.S $(call objects,$(RUNTIME_SOURCES)) $(HANDLER_OBJECTS) \
		$(HANDLER_OBJECTS:.o=.so) $(HANDLER_HEADERS) $(MANIFEST)
	$(call step,EMBED) $(CC) -I$(BUILD) -I. \
		-DRUNTIMES='$(call commas,$(RUNTIME_SOURCES:bpf/%.bpf.c=%))' \
		-DFUNCTIONS='$(call commas,$(HANDLER_SOURCES:handlers/%.c=%))' \
		-DPARTS='$(call commas,$(HANDLER_PARTS))' \
		-DHEADERS='$(call commas,$(HANDLER_HEADERS:include/%=%))' -c $< -o $@
comma := ,
commas = $(subst $() ,$(comma),$(patsubst %,"%",$1))

# Appending to a new archive keeps members of different folders that share a name.
archive = $(call step,AR) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)
link = $(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(LIBRARIES) \
	$(TOOL_LIBRARIES) -o $@

$(LIBRARY): $(LIBRARY_OBJECTS) $(BLOBS_OBJECT) $(MANIFEST)
	$(archive)

# It is never unloaded, because libbpf keeps a pointer to its logger. A sanitizer's runtime is the
# program's to bring.
$(SHARED_LIBRARY): $(LIBRARY_OBJECTS) $(BLOBS_OBJECT) $(VERSION_SCRIPT) $(MANIFEST)
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,nodelete \
		-Wl,--version-script,$(VERSION_SCRIPT),--no-undefined-version \
		$(if $(findstring -fsanitize,$(CFLAGS)),,-Wl$(comma)--no-undefined) \
		$(filter %.o,$^) -Wl,--as-needed $(LIBRARIES) -o $@
	@ln -sf $(@F) $(BUILD)/$(SONAME) && ln -sf $(SONAME) $(BUILD)/libspinet.so

# One object in which only the version script's symbols are global, so that no other name can clash
# with a program's.
$(STATIC_LIBRARY): $(BUILD)/libspinet.o
	$(archive)
$(BUILD)/libspinet.o: $(LIBRARY_OBJECTS) $(BLOBS_OBJECT) $(VERSION_SCRIPT) $(MANIFEST)
	$(call step,LINK) $(LD) -r --force-group-allocation $(filter %.o,$^) -o $@
	@$(OBJCOPY) $$(sed -n 's/^\t*\(spinet_\w*\);$$/--keep-global-symbol=\1/p' $(VERSION_SCRIPT)) $@

$(TOOL_ARCHIVE): $(filter-out $(MAIN_OBJECT) $(MANUAL_OBJECTS),$(TOOL_OBJECTS)) $(MANIFEST)
	$(archive)

$(BINARY): $(MAIN_OBJECT) $(TOOL_ARCHIVE) $(LIBRARY)
	$(link)

$(MANUAL_PROGRAM): $(MANUAL_OBJECTS) $(TOOL_ARCHIVE) $(LIBRARY)
	$(link)

$(EXAMPLES): %: %.o $(STATIC_LIBRARY)
	$(link)

-include $(BPF_OBJECTS:.o=.d) $(HOST_OBJECTS:.o=.d)
