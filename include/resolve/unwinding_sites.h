/* The probes that see a program's calls end without a return, as by an exception or a longjmp. */
#pragma once

#include "resolve/site.h"

/* A hit has ended the calls whose frames are not above its stack pointer. */
enum {
    UNWINDING_STACK_POINTER,
    UNWINDING_GOROUTINE, /* It is unread outside Go. */
    UNWINDING_FIELD_COUNT
};

/* Returns the struct sites for the function that has this site. The arena owns them. */
const GArray *unwinding_sites_new(const struct site *start, struct arena *arena);
