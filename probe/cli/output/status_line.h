/* The status line on a terminal's stderr, which shows a slow start-up or a download. */
#pragma once

#include "base/interrupts.h"

/* Steps are shown from one second after the first call, until status_line_end(). */
void status_line_show_step(struct step step);
/* The text is shown at once, in place of any step. NULL takes it away. */
void status_line_show_text(const char *text);
/* True if the steps lasted long enough to be shown. */
bool status_line_end(void);
/* Writes a message to stderr, so that the line does not get mixed into it. */
void status_line_write_above(const char *message);
