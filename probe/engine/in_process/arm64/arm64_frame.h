/* The words of the stub's frame that follow those of stub.h, for both C and assembly. */
#pragma once

#include "../stub.h"

#define FRAME_CLOCK (FRAME_ITSELF + 1)
#define FRAME_FLAGS (FRAME_ITSELF + 3)
/* These are the stub's own x19, x21 and x23, which it needs to give up from within the clock. */
#define FRAME_SLOT (FRAME_ITSELF + 5)
#define FRAME_RECIPE (FRAME_ITSELF + 6)
#define FRAME_STUB_START (FRAME_ITSELF + 7)
#define FRAME_WORDS (FRAME_ITSELF + 8)
