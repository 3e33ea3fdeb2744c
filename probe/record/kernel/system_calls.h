/* Forwards to the header in the resolve layer. */
#pragma once

#include "resolve/system_calls.h"
