/* What the parts of the writer share. Everything here runs under the writer's lock. */
#pragma once

#include "stream/writer.h"

#define LEDGER_VOLUME "writer/volume/"
#define LEDGER_CHAIN "writer/chain"

/* A volume that is being filled. */
typedef struct {
    Device *device;
    char *folder;
    char *key;      /* of its record in the ledger */
    json_t *record; /* number, location, mount_point, sealed, files, bytes, inventories, first_link,
                       last_link, unprotected (by lane, the members of the open parity group), outbox,
 copies (how many chunks its inventories list of each that is not complete) */
    uint64_t capacity_bytes;
    unsigned parity_percent;
    Buffer parity_sums[LANE_COUNT];
    json_t *inventory; /* the next one: files, complete, parity */
    json_t *notes;     /* for the ledger, once that one is in the store */
    json_t *unlinked;  /* chunks of changes that no link lists yet */
    unsigned puts_in_flight;
    uint64_t bytes_in_flight;
    bool refused_a_file;
    bool changed; /* since its label was written */
} OpenVolume;

struct Writer {
    WriterOptions options;
    Ledger *ledger;
    GMutex lock;
    GCond put_ended;
    json_t *records; /* of all volumes, by their keys */
    json_t *chain;   /* attempt, number and hash of the newest link, and its text until it is delivered */
    OpenVolume *open[DESTINATION_COUNT];
    json_t *declared[DESTINATION_COUNT]; /* complete copies that no inventory has yet */
    uint64_t chunk_serial;
    uint64_t bytes_written;
    bool announced_wait;
    bool lost_chunks;
};

/* writer_volumes.c: choosing, opening and sealing. */

/* The volume that takes the next `size` bytes. May release the lock while it waits for other puts. */
OpenVolume *volume_with_room(Writer *writer, Destination destination, uint64_t size, GError **error);
/* NULL if none is open. */
OpenVolume *volume_open_at(Writer *writer, Destination destination);
/* Writes what is pending, the label and the slip. */
bool volume_settle(Writer *writer, OpenVolume *volume, GError **error);
bool volume_put_label(Writer *writer, OpenVolume *volume, GError **error);
void volume_free(OpenVolume *volume);
/* Stores the volume's record in the ledger, together with `more` (optional). */
bool volume_save(Writer *writer, OpenVolume *volume, json_t *more, GError **error);
void volume_count_files(Writer *writer, OpenVolume *volume, unsigned files, uint64_t bytes);

/* writer_inventory.c: the rows lane and parity. */

json_t *manifest_body_new(Writer *writer, const char *lane, int64_t number);
json_t *file_entry_new(const OpenVolume *volume, const char *name, size_t size, const char *hash);
/* A name that no other attempt or thread uses. */
char *volume_new_file_name(Writer *writer, const OpenVolume *volume, Lane lane, const char *ending);
/* Takes up what a crash left: an undelivered inventory, and files that have no parity yet. */
bool inventory_recover(Writer *writer, OpenVolume *volume, GError **error);
/* Lists a stored chunk and adds it to its parity group. */
bool inventory_add(Writer *writer, OpenVolume *volume, Lane lane, json_t *entry, Span bytes, GError **error);
bool inventory_close_groups(Writer *writer, OpenVolume *volume, GError **error);
bool inventory_write(Writer *writer, OpenVolume *volume, GError **error);

/* packing_slip.c */
GBytes *packing_slip(const Writer *writer, const json_t *record);
