/* One argument of a spec: [NAME=]EXPR[:TYPE][@user] */
#pragma once

#include "reader.h"

/* NULL, with the reader's error set, if it is none. */
struct argument *argument_parse(struct reader *reader);
