/* verify, repair, sync, pack, unpack and prune: the commands that need no secret key and no database. */
#include "base/report.h"
#include "base/words.h"
#include "cli/command.h"
#include "stream/pack.h"
#include "stream/prune.h"
#include "stream/sync.h"
#include "stream/verify.h"

#include <inttypes.h>

static void describe_volumes(const json_t *volumes, GString *text)
{
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const json_t *volume = json_array_get(volumes, i);
        if (!i || !json_equal(json_object_get(volume, "migration"),
                              json_object_get(json_array_get(volumes, i - 1), "migration")))
            g_string_append_printf(text, "Migration %s, signed by %s\n", json_get_string(volume, "migration"),
                                   json_get_string(volume, "signer"));
        g_string_append_printf(text, "  volume %" PRId64 " in %s: %s, %s%s\n", json_get_int(volume, "number"),
                               json_get_string(volume, "location"),
                               words_count((uint64_t)json_get_int(volume, "files"), "file").text,
                               words_bytes((uint64_t)json_get_int(volume, "bytes")).text,
                               json_get_bool(volume, "sealed") ? "; a later volume follows" : "");
    }
}

static bool check_stores(const Options *options, bool mend, Outcome *outcome, GError **error)
{
    const char *key_path = option_text(options, "key");
    g_autoptr(Keys) keys = key_path ? keys_from_file(key_path, KEY_ANY, error) : NULL;

    if (key_path && !keys)
        return false;

    const VerifyOptions verifying = {keys, option_text(options, "name"), option_jobs(options), mend};
    g_autoptr(GPtrArray) devices =
        devices_open(options->arguments, &(DeviceOptions){.uncached = true}, error);
    bool good = devices && stores_verify(devices, &verifying, outcome->json, error);
    describe_volumes(json_object_get(outcome->json, "volumes"), outcome->text);
    if (mend && devices)
        g_string_append_printf(
            outcome->text, "Repaired %s.\n",
            words_count(json_array_size(json_object_get(outcome->json, "repaired")), "file").text);
    if (good)
        g_string_append_printf(outcome->text, "Every file is good%s.\n",
                               keys ? ", and the key trusts the signer"
                                    : ". With --key, the signer is checked too");
    return good;
}

static bool run_verify(const Options *options, Outcome *outcome, GError **error)
{
    return check_stores(options, false, outcome, error);
}

static bool run_repair(const Options *options, Outcome *outcome, GError **error)
{
    return check_stores(options, true, outcome, error);
}

static Device *open_destination(const Options *options, GError **error)
{
    const DeviceOptions writing = {.uncached = option_flag(options, "recheck"),
                                   .max_bytes_per_s = (uint64_t)option_number(options, "max-rate", 0)};

    return device_open(options->arguments->pdata[1], &writing, error);
}

static void end_copy(const Copier *copier, const char *verb, Outcome *outcome)
{
    progress_end();
    json_set_int(outcome->json, "files", (int64_t)copier->files);
    json_set_int(outcome->json, "bytes", (int64_t)copier->bytes);
    g_string_append_printf(outcome->text, "%s %s, %s.\n", verb, words_count(copier->files, "file").text,
                           words_bytes(copier->bytes).text);
}

static bool run_sync(const Options *options, Outcome *outcome, GError **error)
{
    const SyncOptions syncing = {option_text(options, "name"), option_flag(options, "follow"),
                                 option_flag(options, "recheck")};
    g_autoptr(Device) from = device_open(options->arguments->pdata[0], NULL, error);
    g_autoptr(Device) to = from ? open_destination(options, error) : NULL;
    Copier copier = {.to = to, .jobs = option_jobs(options)};

    if (!to)
        return false;
    if (strcmp(options->arguments->pdata[0], options->arguments->pdata[1]) == 0) {
        error_set(error, ERROR_USAGE, "FROM and TO are the same store");
        return fail_hint(error, "To mend a store in place, run `dbferry repair`.");
    }
    if (!syncing.follow)
        progress_begin("copying", "bytes", 0);

    bool synced = store_sync(from, &copier, &syncing, error);
    end_copy(&copier, "Copied", outcome);
    return synced;
}

static bool run_pack(const Options *options, Outcome *outcome, GError **error)
{
    const char *output = option_text(options, "output");
    const PackOptions packing = {option_text(options, "name"), output ? output : "-",
                                 option_text(options, "bookmark")};
    g_autoptr(Device) from = device_open(options->arguments->pdata[0], NULL, error);
    Copier copier = {.jobs = option_jobs(options)};

    if (!from)
        return false;
    outcome->is_data = strcmp(packing.output, "-") == 0;
    progress_begin("packing", "bytes", 0);

    bool packed = store_pack(from, &copier, &packing, error);
    end_copy(&copier, "Packed", outcome);
    return packed;
}

static bool run_unpack(const Options *options, Outcome *outcome, GError **error)
{
    g_autoptr(Device) to = open_destination(options, error);
    Copier copier = {.to = to};

    if (!to)
        return false;
    progress_begin("unpacking", "bytes", 0);

    bool unpacked = store_unpack(options->arguments->pdata[0], &copier, error);
    end_copy(&copier, "Unpacked", outcome);
    return unpacked;
}

static bool run_prune(const Options *options, Outcome *outcome, GError **error)
{
    g_autoptr(GPtrArray) devices = devices_open(options->arguments, NULL, error);
    g_autoptr(Stream) stream =
        devices ? stream_open(devices, &(StreamChoice){.name = option_text(options, "name")}, error) : NULL;
    const char *position = option_text(options, "through");
    Pruned pruned;

    if (!stream || !stream_prune(stream, position, option_jobs(options), &pruned, error))
        return false;
    json_set_int(outcome->json, "through", (int64_t)pruned.through);
    json_set_int(outcome->json, "files", (int64_t)pruned.files);
    json_set_int(outcome->json, "bytes", (int64_t)pruned.bytes);
    g_string_append_printf(outcome->text, "Removed %s, %s.\n", words_count(pruned.files, "file").text,
                           words_bytes(pruned.bytes).text);
    if (pruned.through < g_ascii_strtoull(position, NULL, 10))
        g_string_append_printf(outcome->text,
                               "Change files after %" PRIu64
                               " stay for now: they share their parity with later ones.\n",
                               pruned.through);
    return true;
}

const OptionSpec stream_name_option[] = {
    {"name", OPTION_TEXT, .value = "NAME", .help = "Only this migration, by its name or its id"},
    {0},
};

static const OptionSpec verify_options[] = {
    {"key", OPTION_TEXT, .value = "FILE", .help = "Also check who signed: either side's key, or agent.pub"},
    {0},
};

static const OptionSpec rate_option[] = {
    {"max-rate", OPTION_SIZE, .value = "SIZE", .help = "Write at most this much a second, such as 20MB"},
    {0},
};

static const OptionSpec sync_options[] = {
    {"follow", OPTION_FLAG, .help = "Keep copying what arrives, until Ctrl-C"},
    {"recheck", OPTION_FLAG, .help = "Read what TO already holds, and replace bad files"},
    {0},
};

static const OptionSpec pack_options[] = {
    {"output", OPTION_TEXT, .value = "FILE", .help = "Write the tar there instead of to standard output"},
    {"bookmark", OPTION_TEXT, .value = "FILE",
     .help = "Pack only what is new since the last run with this file"},
    {0},
};

static const OptionSpec prune_options[] = {
    {"through", OPTION_TEXT, .value = "POSITION", .help = "What `status target` reports as applied",
     .required = true},
    {0},
};

const Command store_commands[] = {
    {
        .name = "verify",
        .arguments = "STORE...",
        .min_arguments = 1,
        .max_arguments = UINT_MAX,
        .summary = "Read every file back and check it",
        .details =
            "It reads from the device, not from the page cache, and needs no key. It names every bad or missing\nfile, and then exits 4.",
        .example = "dbferry verify /mnt/device",
        .options = {verify_options, stream_name_option},
        .run = run_verify,
    },
    {
        .name = "repair",
        .arguments = "STORE...",
        .min_arguments = 1,
        .max_arguments = UINT_MAX,
        .summary = "Mend damaged or missing files in place",
        .details =
            "Chunks come back from parity, and manifests from their twins. It needs no key, and exits 4 if some\ndamage is left.",
        .example = "dbferry repair /mnt/device",
        .options = {verify_options, stream_name_option},
        .run = run_repair,
    },
    {
        .name = "sync",
        .arguments = "FROM TO",
        .min_arguments = 2,
        .max_arguments = 2,
        .summary = "Copy a stream from one store to another",
        .details = "It checks every file, goes on where it left off, and needs no key.",
        .example = "dbferry sync /var/spool/changes s3://ferry/shop --follow --max-rate 20MB",
        .options = {sync_options, rate_option, stream_name_option},
        .run = run_sync,
    },
    {
        .name = "pack",
        .arguments = "STORE",
        .min_arguments = 1,
        .max_arguments = 1,
        .summary = "Turn a store, or what is new in it, into plain tar",
        .details = "For tape, a pipe or a data diode. It checks every file, and needs no key.",
        .example = "dbferry pack /var/spool/changes --bookmark sent.json --output monday.tar",
        .options = {pack_options, stream_name_option},
        .run = run_pack,
    },
    {
        .name = "unpack",
        .arguments = "FILE STORE",
        .min_arguments = 2,
        .max_arguments = 2,
        .summary = "Add such a tar to a store",
        .details = "FILE may be - for standard input. Archives may come in any order, and more than once.",
        .example = "dbferry unpack monday.tar /srv/incoming",
        .options = {rate_option},
        .run = run_unpack,
    },
    {
        .name = "prune",
        .arguments = "STORE",
        .min_arguments = 1,
        .max_arguments = 1,
        .summary = "Remove the change files that the loader has applied",
        .details = "Rows and schemas stay, and the store still verifies. It can no longer fill a new target.",
        .example = "dbferry prune s3://ferry/shop --through 1234-5f3a9c01be77",
        .options = {prune_options, stream_name_option},
        .run = run_prune,
    },
    {0},
};
