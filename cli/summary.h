/* Shared pieces of the commands' closing words. */
#pragma once

#include "base/words.h"
#include "cli/command.h"

static inline Words count_in(const json_t *json, const char *key, const char *noun)
{
    return words_count((uint64_t)json_get_int(json, key), noun);
}

/* "3 min ago", for a member that holds seconds since 1970. */
Words age_in(const json_t *json, const char *key);
/* If the member is a string, a line with it between the two texts. */
void say_member(Outcome *outcome, const char *before, const char *key, const char *after);
/* If the member is a list of strings with any in it, the title and a line for each. */
void say_list(Outcome *outcome, const char *title, const json_t *list);
/* Puts the time since `began_ms` into the outcome, and words it. */
Words time_taken(Outcome *outcome, gint64 began_ms);
