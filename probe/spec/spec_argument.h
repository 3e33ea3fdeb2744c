/* Parses one argument of a spec: [NAME=]EXPR[:TYPE][@user] */
#pragma once

#include "reader.h"

/* Returns NULL and sets the reader's error if the text is not a valid argument. */
struct argument *argument_parse(struct reader *reader);
