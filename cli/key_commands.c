/* keygen */
#include "cli/command.h"

#include <errno.h>
#include <glib/gstdio.h>

typedef enum { SIDE_AGENT, SIDE_LOADER, SIDE_BOTH } Side;

static const struct {
    const char *name;
    Keys *(*make)(void);
    const char *place;
} sides[] = {
    {"agent", keys_new_agent, "belongs beside the source. It signs and encrypts, and cannot decrypt."},
    {"loader", keys_new_loader, "belongs beside the target. It decrypts: never ship it with the device."},
};

static char *key_path(const char *folder, Side side, const char *ending)
{
    return g_strconcat(folder, "/", sides[side].name, ending, NULL);
}

/* Takes `text`. */
static bool write_file(const char *path, GBytes *text, int mode, GError **error)
{
    g_autoptr(GBytes) owned = text;

    return g_file_set_contents_full(path, g_bytes_get_data(owned, NULL), (gssize)g_bytes_get_size(owned),
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode,
                                    error);
}

static bool check_absent(const char *folder, Side side, GError **error)
{
    g_autofree char *path = key_path(folder, side, ".key");

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    error_set(error, ERROR_FAILED, "\"%s\" already exists, and a stream cannot be read without its keys",
              path);
    return fail_hint(error, "Use the keys that are there, or name another folder.");
}

static bool write_secret(const char *folder, Side side, const Keys *keys, Outcome *outcome, GError **error)
{
    g_autofree char *path = key_path(folder, side, ".key");
    g_autofree char *member = g_strconcat(sides[side].name, "_key", NULL);

    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fail(error, ERROR_FAILED, "could not create \"%s\": %s", folder, g_strerror(errno));
    if (!write_file(path, keys_secret_text(keys), 0600, error))
        return false;
    json_object_set_new(outcome->json, member, json_readable(path));
    g_string_append_printf(outcome->text, "%s %s\n", path, sides[side].place);
    return true;
}

static bool make_both(const char *folder, Outcome *outcome, GError **error)
{
    g_autoptr(Keys) agent = keys_new_agent();
    g_autoptr(Keys) loader = keys_new_loader();

    return check_absent(folder, SIDE_AGENT, error) && check_absent(folder, SIDE_LOADER, error) &&
           keys_add_peer(agent, loader, error) && keys_add_peer(loader, agent, error) &&
           write_secret(folder, SIDE_AGENT, agent, outcome, error) &&
           write_secret(folder, SIDE_LOADER, loader, outcome, error);
}

static bool make_one(const char *folder, Side side, const GPtrArray *peers, Outcome *outcome, GError **error)
{
    g_autofree char *path = key_path(folder, side, ".key");
    g_autofree char *public_path = key_path(folder, side, ".pub");
    bool extends = peers->len && g_file_test(path, G_FILE_TEST_EXISTS);

    if (!extends && !check_absent(folder, side, error))
        return false;

    g_autoptr(Keys) keys = extends ? keys_from_file(path, KEY_ANY, error) : sides[side].make();
    if (!keys)
        return false;
    FOR_EACH (char, peer_path, peers) {
        g_autoptr(Keys) peer = keys_from_file(peer_path, KEY_ANY, error);
        if (!peer || !keys_add_peer(keys, peer, error))
            return fail_within(error, "could not use \"%s\": ", peer_path);
    }
    if (!write_secret(folder, side, keys, outcome, error) ||
        !write_file(public_path, keys_public_text(keys), 0644, error))
        return false;
    json_object_set_new(outcome->json, "public_key", json_readable(public_path));
    g_string_append_printf(outcome->text,
                           "%s is public. Take it to the other side, and run there:\n"
                           "  dbferry keygen DIR --side %s --peer %s.pub\n",
                           public_path, sides[!side].name, sides[side].name);
    return true;
}

static bool run_keygen(const Options *options, Outcome *outcome, GError **error)
{
    Side side = (Side)option_number(options, "side", SIDE_BOTH);
    g_autoptr(GPtrArray) peers = option_list(options, "peer");

    if (side != SIDE_BOTH)
        return make_one(options->arguments->pdata[0], side, peers, outcome, error);
    if (peers->len) {
        error_set(error, ERROR_USAGE, "--peer needs --side");
        return fail_hint(error, "Say whose key this folder holds: --side agent or --side loader.");
    }
    return make_both(options->arguments->pdata[0], outcome, error);
}

static const OptionSpec keygen_options[] = {
    {"side", OPTION_CHOICE, .value = "agent|loader", .help = "Make only this side's key, and a public file"},
    {"peer", OPTION_LIST, .value = "FILE", .help = "Add the other side's public file to this side's key"},
    {0},
};

const Command key_commands[] = {
    {
        .name = "keygen",
        .arguments = "DIR",
        .min_arguments = 1,
        .max_arguments = 1,
        .summary = "Make the agent's and the loader's key",
        .details = "With --side, each side makes its own half, so that only public keys travel.",
        .example = "dbferry keygen keys",
        .options = {keygen_options},
        .run = run_keygen,
    },
    {0},
};
