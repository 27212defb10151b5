# Sources are found by their place in the tree, and a build writes only under $(BUILD).

BUILD  ?= build
CLANG  ?= clang
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
ifeq ($(origin CC),default)
CC := $(CLANG)
endif

VERSION := 0.1.0

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include mk/sources.mk mk/build.mk mk/bench.mk mk/test.mk $(wildcard mk/suites/*.mk) mk/lint.mk

.PHONY: all demo bench install clean

all: $(BINARY) $(LIBRARY) $(EXAMPLES) $(RANK_PROGRAMS)

demo: all
	$(RUN_ENVIRONMENT) tools/demo $${DEMO_FILE:+"$$DEMO_FILE"}

bench: all
	$(BINARY) bench

install: $(BINARY) $(LIBRARY) $(RANK_PROGRAMS)
	install -D -m 755 $(BINARY) $(DESTDIR)$(PREFIX)/bin/spinet
	install -D -m 644 $(LIBRARY) $(DESTDIR)$(PREFIX)/lib/libspinet.a
	$(if $(RANK_PROGRAMS),install -D -m 755 -t $(DESTDIR)$(PREFIX)/libexec/spinet $(RANK_PROGRAMS))
	for header in $(PUBLIC_HEADERS); do \
		install -D -m 644 $$header $(DESTDIR)$(PREFIX)/$$header || exit; \
	done

clean:
	rm -rf $(BUILD)
