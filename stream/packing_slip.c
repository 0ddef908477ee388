/* The note for whoever handles a device. It is not signed, and no program reads it. */
#include "stream/writer_internal.h"

#include <inttypes.h>

GBytes *packing_slip(const Writer *writer, const json_t *record)
{
    g_autofree char *signer = signer_to_text(&writer->options.keys->signer);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%Y-%m-%d %H:%M UTC");
    char *text = g_strdup_printf(
        "dbferry packing slip\n"
        "\n"
        "Migration  %s\n"
        "Volume     %" PRId64 " (%s)\n"
        "Files      %" PRId64 ", apart from this slip and the label\n"
        "Bytes      %" PRId64 "\n"
        "Signer     %s\n"
        "Written    %s\n"
        "\n"
        "The data is encrypted. Keep this folder whole, under its name, and never ship a key with it.\n"
        "STORE below is the folder or bucket that holds this folder.\n"
        "\n"
        "Before shipping and on arrival:\n"
        "    dbferry verify STORE\n"
        "If that finds damage:\n"
        "    dbferry repair STORE\n"
        "To load it:\n"
        "    dbferry load --from STORE --target URL --key loader.key\n",
        writer->options.migration, json_get_int(record, "number"),
        json_get_bool(record, "sealed") ? "full; a later volume follows" : "the newest when this was written",
        json_get_int(record, "files"), json_get_int(record, "bytes"), signer, date);

    return g_bytes_new_take(text, strlen(text));
}
