VERSION := 2.0.0
PREFIX ?= /usr/local
BUILD ?= build
# What install and deb take.
PROGRAM := $(BUILD)/cprobe

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# capstone, libtraceevent, libdebuginfod, libbpf, libseccomp and SQLite are loaded when first needed, so the build
# needs only their headers.
LIBRARIES := glib-2.0 libdw libelf json-c zlib libdeflate libzstd liblzma
INCLUDES = -Iinclude $(patsubst -I%,-isystem%,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' $(INCLUDES) $(WARNINGS)
LDLIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty
# gcc copies and clears an event with a string instruction, whose start takes longer than the rest of the work.
TUNING := $(shell $(CC) -mstringop-strategy=libcall -E - </dev/null >/dev/null 2>&1 && echo -mstringop-strategy=libcall)
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# As a shared library, gcc's UBSan ignores log_path, by which the tests find its reports.
SANITIZER_LIBRARIES := -static-libasan -static-libubsan
SUBMAKE = $(MAKE) -s -j$(shell nproc)

ALL_SOURCES := $(sort $(shell find base value binary dwarf btf kernel tracefs probe -name '*.[cS]'))
# The in-process engine has a folder for each architecture.
ARM64_SOURCES := $(filter probe/engine/in_process/arm64/%,$(ALL_SOURCES))
ifeq ($(findstring aarch64,$(shell $(CC) -dumpmachine)),)
ALL_SOURCES := $(filter-out $(ARM64_SOURCES),$(ALL_SOURCES))
else
ALL_SOURCES := $(filter-out probe/engine/in_process/x86_64/%,$(ALL_SOURCES))
endif
SOURCES := $(filter %.c,$(ALL_SOURCES))
OBJECTS := $(patsubst %,$(BUILD)/%.o,$(basename $(ALL_SOURCES)))
# Unit tests and fuzzers have a main function of their own.
LIBRARY := $(filter-out %/cli/main.o,$(OBJECTS))
UNIT_TESTS := $(patsubst tests/unit/%.c,build/sanitized/tests/%,$(filter-out %kernel_test.c,$(wildcard tests/unit/*_test.c)))
FUZZERS := $(patsubst %.c,build/fuzz/%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 600
INSTALLED := $(addprefix $(DESTDIR)$(PREFIX)/,bin/cprobe share/man/man1/cprobe.1 share/bash-completion/completions/cprobe)

.PHONY: all static clean install uninstall deb demo sanitized cross-built test-programs test-quick test test-matrix test-all test-debian-13 parity compare strict-build lint fuzz fuzz-values bench
.SECONDARY:
all: $(BUILD)/cprobe

$(BUILD)/cprobe: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/tests/unit/references.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(LIBRARY)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(TUNING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# The static build shares all objects with the usual one, except those that load a library on first use.
LOADING_OBJECTS = $(patsubst %.d,%.o,$(shell grep -ls base/lazy.h $(OBJECTS:.o=.d)))
STATIC_LIBRARIES := $(LIBRARIES) capstone libtraceevent libbpf libseccomp sqlite3

$(BUILD)/static/%.o: %.c $(BUILD)/%.o
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(TUNING) $(CPPFLAGS) $(CFLAGS) -DSTATIC_BUILD -c -o $@ $<

$(BUILD)/static/cprobe: $(filter-out $(LOADING_OBJECTS),$(OBJECTS)) $(LOADING_OBJECTS:$(BUILD)/%=$(BUILD)/static/%)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections -o $@ $^ \
		$(shell $(PKG_CONFIG) --static --libs $(STATIC_LIBRARIES)) -liberty

static: all
	@$(SUBMAKE) $(BUILD)/static/cprobe

$(BUILD)/%.o: %.S Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

install: $(PROGRAM)
	install -D -m 755 $< $(word 1,$(INSTALLED))
	install -D -m 644 docs/cprobe.1 $(word 2,$(INSTALLED))
	install -D -m 644 packaging/cprobe.bash $(word 3,$(INSTALLED))

uninstall:
	rm -f $(INSTALLED)

deb: $(PROGRAM)
	@packaging/make-deb $(VERSION) $(BUILD)

demo:
	@packaging/install-packages build
	@$(SUBMAKE) all
	@fixtures/demo $(BUILD)/cprobe

# Instrumented and emulated, these two take longer over a kernel's files than all the rest of a run. The tests on the
# host check them under the sanitizers.
BULK_READERS := dwarf/index/word_search.o binary/elf/symbols.o
$(BUILD)/for-guests/cprobe: $(filter-out $(addprefix $(BUILD)/,$(BULK_READERS)),$(OBJECTS)) $(addprefix build/,$(BULK_READERS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

sanitized: $(addprefix build/,$(BULK_READERS))
	@$(SUBMAKE) BUILD=build/sanitized CC=gcc CFLAGS='$(SANITIZE)' LDFLAGS='$(SANITIZER_LIBRARIES)' all $(UNIT_TESTS) \
		build/sanitized/for-guests/cprobe

# For the arm64 guests.
cross-built:
	@fixtures/fetch-arm64-root
	@. fixtures/kernels.sh && PKG_CONFIG_SYSROOT_DIR=$$ARM64_ROOT \
		PKG_CONFIG_LIBDIR=$$ARM64_ROOT/usr/lib/aarch64-linux-gnu/pkgconfig:$$ARM64_ROOT/usr/share/pkgconfig \
		$(SUBMAKE) BUILD=build/arm64 CC="aarch64-linux-gnu-gcc --sysroot=$$ARM64_ROOT" CFLAGS='-O1 -Werror' \
		LDFLAGS="-L$$ARM64_ROOT/usr/lib/aarch64-linux-gnu" static

test-programs: sanitized
	@$(SUBMAKE) static build/tests/program_test build/tests/kernel_test build/tests/btf_kernel_test
	@$(SUBMAKE) -C fixtures/programs

test-quick:
	@packaging/install-packages quick
	@$(MAKE) -s test-programs
	@tests/run quick

# One of its tests needs the vmlinux of a kernel that is not running.
test:
	@packaging/install-packages test
	@fixtures/fetch-kernels 6.12 6.1
	@$(MAKE) -s test-programs
	@tests/run test

# test-all runs the jobs of both lists together, and counts them as one.
test-matrix test-all:
	@packaging/install-packages test
	@fixtures/fetch-kernels
	@$(MAKE) -s test-programs cross-built
	@tests/run $(if $(filter test-all,$@),test) matrix

test-debian-13:
	@packaging/install-packages debian-13
	@tests/debian-13

parity:
	@packaging/install-packages parity
	@fixtures/fetch-kernels 6.12 6.1
	@$(SUBMAKE) all
	@$(SUBMAKE) -C fixtures/programs
	@tests/parity/run

compare:
	@packaging/install-packages test bench
	@fixtures/fetch-kernels
	@$(SUBMAKE) all
	@$(SUBMAKE) -C fixtures/programs
	@tests/compare/run $(BASE)

# An object that was built without -Werror would hide its warnings, so lint has a folder of its own. A clean
# checkout has no such object, and CI saves the tests a build with LINTED=build.
LINTED ?= build/gcc
STRICT_BUILD = $(SUBMAKE) BUILD=$(LINTED) CC=gcc CFLAGS='-O2 -g -Werror'
strict-build:
	@packaging/install-packages lint
	@$(STRICT_BUILD) all $(patsubst %.c,$(LINTED)/%.o,$(wildcard tests/*/*.c))

lint: strict-build
	@.ci/structure $(LINTED)
	@.ci/lint
	@$(STRICT_BUILD) -k lint-sources

# The analyzer takes a second a source, so it sees one again only once that source's object is out of date.
.PHONY: lint-sources
ARM64_LINTED := $(patsubst %.c,$(BUILD)/%.linted,$(filter %.c,$(ARM64_SOURCES)))
lint-sources: $(patsubst %.c,$(BUILD)/%.linted,$(SOURCES) $(wildcard tests/*/*.c)) $(ARM64_LINTED)

$(ARM64_LINTED): $(BUILD)/%.linted: %.c $(BUILD)/cprobe .ci/lint-source .ci/style.query .clang-tidy
	@.ci/lint-source $< --target=aarch64-linux-gnu $(PROJECT_FLAGS)
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.linted: %.c $(BUILD)/%.o .ci/lint-source .ci/style.query .clang-tidy
	@.ci/lint-source $< $(PROJECT_FLAGS)
	@touch $@

fuzz:
	@packaging/install-packages fuzz
	@$(SUBMAKE) -C fixtures/programs
	@$(SUBMAKE) BUILD=build/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(FUZZERS)
	@printf '%s\n' $(FUZZERS) | xargs -n 1 -P $(shell nproc) tests/fuzz/run $(FUZZ_SECONDS)

fuzz-values:
	@packaging/install-packages test
	@fixtures/fetch-kernels 6.12 7.3-arm64
	@$(SUBMAKE) all cross-built
	@status=0; for run in generated/fuzz generated/arm64 generated_lines/run; do tests/$$run || status=1; done; exit $$status

bench:
	@packaging/install-packages bench
	@fixtures/fetch-kernels 6.1 6.12
	@fixtures/fetch-bpftrace
	@$(SUBMAKE) all
	@$(SUBMAKE) -C fixtures/programs
	@tests/bench/run $(PARTS)

-include $(wildcard $(OBJECTS:.o=.d) $(BUILD)/tests/*/*.d)
