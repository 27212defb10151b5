# Sources are found by their place in the tree, and a build writes only under $(BUILD).

BUILD  ?= build
CLANG  ?= clang
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
ifeq ($(origin CC),default)
CC := $(CLANG)
endif

VERSION := 0.1.0

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include mk/sources.mk mk/build.mk mk/bench.mk mk/test.mk $(wildcard mk/suites/*.mk) mk/lint.mk

.PHONY: all demo bench install clean

all: $(BINARY) $(SHARED_LIBRARY) $(STATIC_LIBRARY) $(EXAMPLES) $(RANK_PROGRAMS)

demo: $(BINARY)
	$(BINARY) demo

bench: all
	$(BINARY) bench

install: $(BINARY) $(STATIC_LIBRARY) $(RANK_PROGRAMS)
	install -D -m 755 $(BINARY) $(DESTDIR)$(PREFIX)/bin/spinet
	install -D -m 644 $(STATIC_LIBRARY) $(DESTDIR)$(PREFIX)/lib/libspinet.a
	$(if $(RANK_PROGRAMS),install -D -m 755 -t $(DESTDIR)$(PREFIX)/libexec/spinet $(RANK_PROGRAMS))
	for header in $(PUBLIC_HEADERS); do \
		install -D -m 644 $$header $(DESTDIR)$(PREFIX)/$$header || exit; \
	done

clean:
	rm -rf $(BUILD)
