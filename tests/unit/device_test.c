/* The folder store, the rate limit, tar, and how S3 URLs are read. Nothing here uses the network. */
#include "base/cancel.h"
#include "device/device.h"
#include "device/s3/settings.h"
#include "device/tar.h"
#include "device/throttle.h"
#include "tests/unit/scratch.h"

#include <archive.h>
#include <archive_entry.h>
#include <glib/gstdio.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { ANY_SIZE = 1 << 24, PAGE = 4096 };

static Device *new_store(const DeviceOptions *options)
{
    enter_empty_folder();
    Device *device = device_open("store", options, NULL);
    g_assert_true(device_create(device, NULL));
    return device;
}

static bool put_size(Device *device, const char *name, size_t size)
{
    g_autoptr(GBytes) data = bytes_of_size(size);

    return device_put(device, name, data, &error);
}

static bool holds(Device *device, const char *name)
{
    bool found = false;

    g_assert_true(device_exists(device, name, &found, NULL));
    return found;
}

static void assert_round_trip(Device *device, const char *name, size_t size)
{
    g_autoptr(GBytes) written = bytes_of_size(size);
    g_assert_true(device_put(device, name, written, NULL));
    g_autoptr(GBytes) read = device_get(device, name, size, NULL);
    g_assert_true(read && g_bytes_equal(read, written));
}

static unsigned count_descriptors(void)
{
    g_autoptr(GDir) listing = g_dir_open("/proc/self/fd", 0, NULL);
    unsigned count = 0;

    while (g_dir_read_name(listing))
        count++;
    return count;
}

static void test_folder_keeps_and_replaces(void)
{
    static const size_t sizes[] = {1000003, 0, 1, PAGE - 1, PAGE, PAGE + 1};
    unsigned descriptors = count_descriptors();

    for (int uncached = 0; uncached <= 1; uncached++) {
        g_autoptr(Device) device = new_store(&(DeviceOptions){.uncached = uncached});

        for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
            assert_round_trip(device, "a/b/file", sizes[i]);
        assert_fails(device_get(device, "a/b/file", PAGE, &error), ERROR_DAMAGED);
        g_assert_true(holds(device, "a/b/file"));
        g_assert_true(device_remove(device, "a/b/file", NULL));
        g_assert_true(device_remove(device, "a/b/file", NULL));
        g_assert_false(holds(device, "a/b/file"));
        assert_fails(device_get(device, "a/b/file", ANY_SIZE, &error), ERROR_NOT_FOUND);
        g_assert_cmpuint(count_descriptors(), ==, descriptors);
    }
}

static void test_folder_lists_only_folders(void)
{
    g_autoptr(Device) device = new_store(NULL);

    g_assert_true(put_size(device, "inner/deep/file", 1) && put_size(device, "file", 1));
    g_autoptr(GPtrArray) names = device_list(device, NULL);
    g_assert_cmpuint(names->len, ==, 1);
    g_assert_cmpstr(names->pdata[0], ==, "inner");
}

static void test_folder_never_fills_a_missing_device(void)
{
    g_autoptr(Device) device = new_store(NULL);
    g_autoptr(Device) unmounted = device_open("mount/store", NULL, NULL);

    assert_fails(device_create(unmounted, &error), ERROR_NOT_FOUND);
    assert_fails(device_list(unmounted, &error), ERROR_NOT_FOUND);
    g_assert_true(put_size(device, "a/one", 1));
    g_assert_cmpint(g_rename("store", "shipped"), ==, 0);
    assert_fails(put_size(device, "a/two", 1), ERROR_NOT_FOUND);
    g_assert_false(g_file_test("store", G_FILE_TEST_EXISTS) || g_file_test("mount", G_FILE_TEST_EXISTS));

    g_assert_cmpint(g_mkdir("store", 0755), ==, 0);
    assert_round_trip(device, "a/two", 1);
}

static void test_folder_location_and_medium(void)
{
    g_autoptr(Device) device = new_store(NULL);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *expected = g_build_filename(here, "store", "new", NULL);
    g_autofree char *mount_point = NULL;
    uint64_t free_bytes = 0;

    g_assert_true(put_size(device, "inner/file", 1));
    g_assert_cmpint(symlink("store/inner", "link"), ==, 0);
    g_autoptr(Device) beside = device_open("./link/..//new/", NULL, NULL);
    g_assert_cmpstr(beside->location, ==, expected);
    g_assert_true(beside->ops->medium(beside, &free_bytes, &mount_point, NULL));
    g_assert_cmpuint(free_bytes, >, 0);
    g_assert_true(g_str_has_prefix(here, mount_point));
    g_assert_cmpstr(here, !=, mount_point);
}

static void test_folder_refuses_odd_names_and_files(void)
{
    static const char *const names[] = {"", "../out", "a/../../out", "/a", "a//b", "a/", "a\\b", "a\nb"};
    g_autoptr(Device) device = new_store(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_fails(put_size(device, names[i], 1), ERROR_DAMAGED);
    g_assert_cmpint(mkfifo("store/pipe", 0644), ==, 0);
    assert_fails(device_get(device, "pipe", ANY_SIZE, &error), ERROR_DAMAGED);
    assert_round_trip(device, "pipe", 1);

    g_assert_cmpint(symlink("../outside", "store/link"), ==, 0);
    assert_round_trip(device, "link", 1);
    g_assert_false(g_file_test("outside", G_FILE_TEST_EXISTS));
}

static rlim_t limit_file_size(rlim_t size)
{
    struct rlimit limit;

    g_assert_cmpint(getrlimit(RLIMIT_FSIZE, &limit), ==, 0);
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = size;
    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &limit), ==, 0);
    return before;
}

static void test_full_medium(void)
{
    g_autoptr(Device) device = new_store(NULL);
    g_autoptr(TarWriter) writer = tar_writer_open("full.tar", NULL);
    g_autoptr(GBytes) data = bytes_of_size(200000);
    rlim_t before = limit_file_size(100000);

    assert_fails(device_put(device, "a/big", data, &error), ERROR_STORE_FULL);
    assert_fails(tar_writer_add(writer, "a/big", data, &error), ERROR_STORE_FULL);
    assert_fails(tar_writer_close(writer, &error), ERROR_STORE_FULL);
    limit_file_size(before);
    g_assert_false(holds(device, "a/big"));
}

static long blocks_read(void)
{
    struct rusage usage;

    g_assert_cmpint(getrusage(RUSAGE_SELF, &usage), ==, 0);
    return usage.ru_inblock;
}

static void test_uncached_reads_reach_the_medium(void)
{
    g_autoptr(Device) device = new_store(&(DeviceOptions){.uncached = true});
    struct statfs status;

    g_assert_cmpint(statfs(".", &status), ==, 0);
    if (status.f_type != EXT4_SUPER_MAGIC && status.f_type != XFS_SUPER_MAGIC) {
        g_test_skip("this file system does not count the blocks that it reads");
        return;
    }

    long before = blocks_read();
    assert_round_trip(device, "file", 1 << 20);
    g_assert_cmpint(blocks_read() - before, >=, (1 << 20) / 512);
}

static void test_throttle_slices_and_hears_signals(void)
{
    g_autoptr(Device) device = new_store(&(DeviceOptions){.max_bytes_per_s = 20000});
    size_t size = ANY_SIZE;

    g_assert_true(throttle_take(device->throttle, &size, NULL));
    g_assert_cmpuint(size, ==, 1000);
    assert_round_trip(device, "small", 2500);

    cancel_request(&cancel_by_signal);
    assert_fails(put_size(device, "large", 1000000), ERROR_CANCELLED);
    cancel_by_signal.requested = false;
    g_assert_false(holds(device, "large"));
}

/* The names in the archive, joined by spaces; NULL if it is refused. */
static char *read_names(const char *path, size_t max_size)
{
    g_autoptr(TarReader) reader = tar_reader_open(path, &error);
    g_autoptr(GString) names = g_string_new(NULL);

    while (reader) {
        g_autofree char *name = NULL;
        g_autoptr(GBytes) data = NULL;

        if (!tar_reader_next(reader, max_size, &name, &data, &error))
            break;
        if (!name)
            return g_strdup(g_strchomp(names->str));
        g_string_append_printf(names, "%s ", name);
    }
    return NULL;
}

static void assert_names(const char *path, const char *expected)
{
    g_autofree char *names = read_names(path, ANY_SIZE);

    g_assert_no_error(error);
    g_assert_cmpstr(names, ==, expected);
}

static void test_tar_round_trip(void)
{
    static const size_t sizes[] = {0, 1, 512, 3000001};
    g_autoptr(Device) store = new_store(NULL);
    g_autoptr(TarWriter) writer = tar_writer_open("a.tar", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *name = g_strdup_printf("folder/%0*zu", (int)i * 60, i);
        g_autoptr(GBytes) data = bytes_of_size(sizes[i]);

        g_assert_true(tar_writer_add(writer, name, data, NULL) && device_put(store, name, data, NULL));
    }
    g_assert_true(tar_writer_close(writer, NULL));
    run_shell("mkdir out; tar -C out -xf a.tar; diff -r out store");

    g_autoptr(TarReader) reader = tar_reader_open("a.tar", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes) + 2; i++) {
        g_autofree char *name = NULL;
        g_autoptr(GBytes) data = NULL;

        g_assert_true(tar_reader_next(reader, ANY_SIZE, &name, &data, NULL));
        g_autoptr(GBytes) original = name ? device_get(store, name, ANY_SIZE, NULL) : NULL;
        g_assert_true(i < G_N_ELEMENTS(sizes) ? original && g_bytes_equal(data, original) : !name && !data);
    }
    assert_fails(read_names("a.tar", 3000000), ERROR_DAMAGED);
}

static void test_tar_reads_other_archives(void)
{
    enter_empty_folder();
    run_shell("mkdir -p in/a; echo 1 >in/a/one; tar -C in -cf a.tar .; cat a.tar a.tar >twice.tar");
    assert_names("a.tar", "a/one");
    assert_names("twice.tar", "a/one a/one");

    g_autoptr(TarWriter) writer = tar_writer_open("empty.tar", NULL);
    g_assert_true(tar_writer_close(writer, NULL));
    assert_names("empty.tar", "");
}

static void test_tar_notices_every_cut(void)
{
    enter_empty_folder();
    /* Zeros, which could pass for the end mark. */
    g_autoptr(GBytes) zeros = g_bytes_new_take(g_malloc0(2000), 2000);
    g_autoptr(TarWriter) writer = tar_writer_open("a.tar", NULL);
    TarWriter *abandoned = tar_writer_open("abandoned.tar", NULL);
    GStatBuf status;

    g_assert_true(tar_writer_add(abandoned, "one", zeros, NULL));
    tar_writer_free(abandoned);
    assert_fails(read_names("abandoned.tar", ANY_SIZE), ERROR_DAMAGED);

    g_assert_true(tar_writer_add(writer, "one", zeros, NULL) && tar_writer_add(writer, "two", zeros, NULL));
    g_assert_true(tar_writer_close(writer, NULL));
    assert_names("a.tar", "one two");
    g_assert_cmpint(g_stat("a.tar", &status), ==, 0);
    for (off_t size = status.st_size - 16; size >= 0; size -= 16) {
        g_assert_cmpint(truncate("a.tar", size), ==, 0);
        assert_fails(read_names("a.tar", ANY_SIZE), ERROR_DAMAGED);
    }
}

static void assert_entry_refused(const char *name, unsigned type, const char *hard_link)
{
    struct archive *archive = archive_write_new();
    struct archive_entry *entry = archive_entry_new();

    archive_write_set_format_ustar(archive);
    g_assert_cmpint(archive_write_open_filename(archive, "odd.tar"), ==, ARCHIVE_OK);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, type);
    archive_entry_set_symlink(entry, type == AE_IFLNK ? "elsewhere" : NULL);
    archive_entry_set_hardlink(entry, hard_link);
    g_assert_cmpint(archive_write_header(archive, entry), ==, ARCHIVE_OK);
    archive_entry_free(entry);
    archive_write_free(archive);
    assert_fails(read_names("odd.tar", ANY_SIZE), ERROR_DAMAGED);
}

static void test_tar_refuses_odd_entries(void)
{
    enter_empty_folder();
    assert_entry_refused("/absolute", AE_IFREG, NULL);
    assert_entry_refused(".//absolute", AE_IFREG, NULL);
    assert_entry_refused("a/../../up", AE_IFREG, NULL);
    assert_entry_refused("link", AE_IFLNK, NULL);
    assert_entry_refused("link", AE_IFREG, "elsewhere");
    assert_entry_refused("device", AE_IFCHR, NULL);
    assert_entry_refused("pipe", AE_IFIFO, NULL);
    run_shell("seq 2000 >text");
    assert_fails(read_names("text", ANY_SIZE), ERROR_DAMAGED);
}

static void assert_bucket_url(const char *store, const char *expected)
{
    g_autoptr(S3Settings) settings = s3_settings_load(store, &error);
    g_assert_no_error(error);
    g_autofree char *url = s3_bucket_url(settings, settings->region);
    g_assert_cmpstr(url, ==, expected);
}

static void test_s3_settings(void)
{
    enter_empty_folder();
    assert_bucket_url("s3://data/a/", "https://data.s3.us-east-1.amazonaws.com");
    assert_bucket_url("s3://my.data?region=eu-west-1", "https://s3.eu-west-1.amazonaws.com/my.data");
    assert_bucket_url("s3://data?region=cn-north-1", "https://data.s3.cn-north-1.amazonaws.com.cn");
    assert_bucket_url("s3://data?endpoint=http://box:80/", "http://box:80/data");
    assert_bucket_url("s3://data?endpoint=https%3A%2F%2Fbox&addressing=host", "https://data.box");

    g_assert_true(
        g_file_set_contents("config",
                            "[default]\nregion = eu-north-1\n; a comment\n"
                            "[profile box]\r\ns3 =\r\n  addressing_style = virtual\r\nservices = box\r\n"
                            "[services box]\ns3 =\n  endpoint_url = https://box\n",
                            -1, NULL));
    assert_bucket_url("s3://data", "https://data.s3.eu-north-1.amazonaws.com");
    g_setenv("AWS_ENDPOINT_URL", "https://other", true);
    assert_bucket_url("s3://data", "https://other/data");
    assert_bucket_url("s3://data?profile=box", "https://data.box");
    g_unsetenv("AWS_ENDPOINT_URL");
}

static void test_bad_locations(void)
{
    static const char *const locations[] = {
        "",
        "s3://",
        "s3:///a",
        "s3://id:hunter2@data",
        "s3://data/a//b",
        "s3://data/../b",
        "s3://data?secret=hunter2",
        "s3://data?region",
        "s3://data?region=a/b",
        "s3://data?endpoint=box",
        "s3://data?endpoint=http://id:hunter2@box",
        "s3://data?profile=none",
        "s3://data?addressing=both",
        "s3://data?retry-for=soon",
        "postgresql://id:hunter2@box/db",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(locations); i++) {
        Device *device = device_open(locations[i], NULL, &error);

        g_assert_true(error && !strstr(error->message, "hunter2"));
        assert_fails(device, ERROR_USAGE);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_setenv("AWS_CONFIG_FILE", "config", true);
    g_setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials", true);
    (void)signal(SIGXFSZ, SIG_IGN);
    g_test_add_func("/folder/keeps-and-replaces", test_folder_keeps_and_replaces);
    g_test_add_func("/folder/lists-only-folders", test_folder_lists_only_folders);
    g_test_add_func("/folder/never-fills-a-missing-device", test_folder_never_fills_a_missing_device);
    g_test_add_func("/folder/location-and-medium", test_folder_location_and_medium);
    g_test_add_func("/folder/refuses-odd-names-and-files", test_folder_refuses_odd_names_and_files);
    g_test_add_func("/folder/uncached-reads-reach-the-medium", test_uncached_reads_reach_the_medium);
    g_test_add_func("/device/full-medium", test_full_medium);
    g_test_add_func("/device/throttle", test_throttle_slices_and_hears_signals);
    g_test_add_func("/device/bad-locations", test_bad_locations);
    g_test_add_func("/s3/settings", test_s3_settings);
    g_test_add_func("/tar/round-trip", test_tar_round_trip);
    g_test_add_func("/tar/reads-other-archives", test_tar_reads_other_archives);
    g_test_add_func("/tar/notices-every-cut", test_tar_notices_every_cut);
    g_test_add_func("/tar/refuses-odd-entries", test_tar_refuses_odd_entries);
    return run_tests_in_scratch();
}
