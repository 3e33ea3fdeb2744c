#pragma once

#include "reader.h"
#include "spec/syntax.h"

/* As far as an expression goes. Outside of brackets it has neither blanks nor the ?: operator. */
struct syntax *syntax_read_word(struct reader *reader);
