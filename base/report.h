/* What the program tells the user while it works. Safe from any thread; silent until a Reporter is set. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum { REPORT_NOTE, REPORT_WARNING } ReportLevel;

typedef struct {
    void (*message)(ReportLevel level, const char *text);
    /* One activity at a time. `unit` is "bytes" or a plural noun; a total of 0 is unknown. */
    void (*progress_begin)(const char *activity, const char *unit, uint64_t total);
    void (*progress_add)(uint64_t amount);
    void (*progress_end)(void);
} Reporter;

void report_set_reporter(const Reporter *reporter);

void report_message(ReportLevel level, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define report_note(...) report_message(REPORT_NOTE, __VA_ARGS__)
#define report_warning(...) report_message(REPORT_WARNING, __VA_ARGS__)

void progress_begin(const char *activity, const char *unit, uint64_t total);
void progress_add(uint64_t amount);
void progress_end(void);
