VERSION := 1.0.0
PREFIX ?= /usr/local
BUILD ?= build

CFLAGS ?= -O2 -g
# capstone, libtraceevent and libdebuginfod are loaded when first needed, so only their headers count.
LIBRARIES := glib-2.0 libdw libelf json-c zlib
INCLUDES = -Iinclude $(patsubst -I%,-isystem%,$(shell pkg-config --cflags $(LIBRARIES)))
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' $(INCLUDES) $(WARNINGS)
LDLIBS = $(shell pkg-config --libs $(LIBRARIES)) -liberty

ENGINE_SOURCES := $(wildcard dwarf/*.c tracefs/*.c probe/resolve/*.c probe/record/*.c)
ENGINE := $(ENGINE_SOURCES:%.c=$(BUILD)/%.o)
CLI := $(patsubst %.c,$(BUILD)/%.o,$(wildcard probe/cli/*.c))

.PHONY: all clean
all: $(BUILD)/cprobe

$(BUILD)/cprobe: $(CLI) $(ENGINE)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
