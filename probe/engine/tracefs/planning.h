/*
 * The tracefs engine's part in planning. Each function is the operation or capability of the same
 * name.
 */
#pragma once

#include "engine/engine.h"

bool tracefs_can_capture(const struct capabilities *capabilities, const struct site *site,
                         const struct capture *capture, GError **error);
bool tracefs_merges(const struct capabilities *capabilities, const struct site *a,
                    const struct site *b);
double tracefs_size_fraction(const struct capabilities *capabilities, const struct site *site);
bool tracefs_reconsider(struct engine *engine, const struct plan *plan);
struct event_set *tracefs_group(const struct engine *engine, struct plan *plan, GError **error);
