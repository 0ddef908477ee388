/* Visits all that a volume's manifests list, in an order that is safe to copy in. */
#pragma once

#include "stream/reader.h"

/* How far a volume has been walked; {0} is its start. */
typedef struct {
    uint64_t inventory;
    uint64_t link;
    char link_hash[HASH_TEXT_SIZE]; /* empty if it is not known */
    /* A chunk is listed twice, for its contents and for its parity. These are between the two. */
    GHashTable *listed_once;
} WalkPosition;

void walk_position_clear(WalkPosition *position);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WalkPosition, walk_position_clear)

typedef struct {
    /* A chunk or a parity file. Called from several threads at once. */
    bool (*file)(void *context, const Volume *volume, const FileEntry *file, GError **error);
    /* An inventory, a link or the pruning marker: in order, and after the files that it lists. */
    bool (*manifest)(void *context, const Volume *volume, const char *stem, GBytes *file, GError **error);
    /* Optional: told of a manifest that is lost or breaks the chain. Without it, that ends the walk. */
    void (*lost)(void *context, const GError *why);
} WalkOps;

/* Goes on from `position` and moves it. After a failure the position is good only for clearing. */
bool volume_walk(Stream *stream, const Volume *volume, WalkPosition *position, unsigned jobs,
                 const WalkOps *ops, void *context, GError **error);
