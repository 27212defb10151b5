# The manual, installing, and the Debian package. tools/package/install lists what is installed.

MANUAL_PAGES := $(BUILD)/man/made
COMPLETION   := $(BUILD)/completion.bash

INSTALLED := $(SCHEDULER_PARTS) \
	$(BINARY) $(SHARED_LIBRARY) $(STATIC_LIBRARY) $(RANK_PROGRAMS) $(PRELOADS) $(MANUAL_PAGES) \
	$(COMPLETION) $(PEER_PROGRAMS)

# Handlers use nothing of abi.h by name.
MANUAL_HEADERS := $(filter-out %/abi.h,$(PUBLIC_HEADERS))

.PHONY: install uninstall deb

# scdoc switches hyphenation off before .TH, which switches it on again.
$(MANUAL_PAGES): $(MANUAL_PROGRAM) $(MANUAL_HEADERS)
	$(call step,MAN) rm -rf $(@D) && mkdir -p $(@D)/man1 $(@D)/man3
	@$(MANUAL_PROGRAM) pages $(@D) include $(MANUAL_HEADERS:include/%=%)
	@for page in $(@D)/man?/*.scd; do \
		scdoc <$$page >$${page%.scd} || { echo "scdoc has failed on $$page" >&2; exit 1; }; \
	done
	@sed -i '/^\.TH /a .nh' $(@D)/man?/*.[13]
	@touch $@

$(COMPLETION): tools/manual/completion.bash $(MANUAL_PROGRAM)
	$(call step,BASH) tail -n +2 $< >$@ && $(MANUAL_PROGRAM) completion >>$@

# Paths go through the environment, where no shell reads them.
PACKAGE_VARIABLES := BUILD CC DESTDIR LIBDIR LIBRARIES PREFIX PUBLIC_HEADERS SONAME VERSION
$(foreach name,$(PACKAGE_VARIABLES), \
	$(eval install uninstall deb stage-for-tests: export $(name) := $$($(name))))

# $(call install_in,DESTDIR,LIBDIR), with the prefix /usr.
install_in = DESTDIR=$1 PREFIX=/usr LIBDIR=$2 tools/package/install install

# The pages' names come from the build.
install uninstall: $(INSTALLED)
	@tools/package/install $@

deb: $(INSTALLED)
	@rm -rf $(BUILD)/package
	@$(call install_in,$(BUILD)/package/debian/spinet,/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH))
	@tools/package/deb $(BUILD)/package $(BUILD)
