/* Parses an expression that is one argument of a spec. */
#pragma once

#include "reader.h"
#include "spec/syntax.h"

/* Reads to the end of the expression. Outside brackets, it cannot contain spaces or '?:'. */
struct syntax *syntax_read_word(struct reader *reader);
