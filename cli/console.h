/* Messages and progress on standard error: a bar on a terminal, plain lines elsewhere. */
#pragma once

#include "base/error.h"

#include <stdint.h>

void console_start(bool quiet);
void console_stop(void);
void console_print_error(const GError *error);
/* Names come from databases and files, and must not drive the terminal. Line ends stay. */
char *console_safe_text(const char *text);
