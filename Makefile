# Sources are found by their place in the tree, and a build writes only under $(BUILD).

BUILD   ?= build
CLANG   ?= clang
CFLAGS  ?= -O2 -g
OBJCOPY ?= objcopy
PREFIX  ?= /usr/local
LIBDIR  ?= $(PREFIX)/lib
ifeq ($(origin CC),default)
CC := $(CLANG)
endif

VERSION := 0.1.0

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include mk/sources.mk mk/build.mk mk/mpi.mk mk/bench.mk mk/schedulers.mk mk/install.mk \
	mk/test.mk $(wildcard mk/suites/*.mk) mk/lint.mk

.PHONY: all demo bench clean

all: $(INSTALLED) $(EXAMPLES)

demo: $(BINARY)
	$(BINARY) demo

bench: all
	$(BINARY) bench

clean:
	rm -rf $(BUILD)
