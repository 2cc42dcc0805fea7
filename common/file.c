#include "common/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/text.h"

static bool sync_path(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "cannot sync %s", path);
    if (fd >= 0)
        close(fd);
    return synced;
}

bool file_commit(const char *from, const char *to, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(to);
    if (!sync_path(from, error))
        return false;
    if (rename(from, to) != 0)
        return fail_errno(error, "cannot write %s", to);
    return sync_path(directory, error);
}

bool file_write(const char *path, FileWriter *writer, void *context, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *temporary = g_build_filename(directory, ".partial-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!stream)
        return fail_errno(error, "cannot write %s", path);
    enum { BUFFER_BYTES = 1 << 16 };
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    setvbuf(stream, buffer, _IOFBF, BUFFER_BYTES);
    bool written = writer(stream, context, error);
    bool stream_failed = ferror(stream);
    if ((fclose(stream) != 0 || stream_failed) && written)
        written = fail_errno(error, "cannot write %s", path);
    if (written && file_commit(temporary, path, error))
        return true;
    unlink(temporary);
    return false;
}

static bool write_bytes(FILE *stream, void *bytes, G_GNUC_UNUSED GError **error)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    if (size)
        fwrite(data, 1, size, stream);
    return true;
}

bool file_write_bytes(const char *path, const void *data, size_t size, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    return file_write(path, write_bytes, bytes, error);
}

bool file_make_directory(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 ||
           fail_errno(error, "cannot make the directory %s", path);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *position)
{
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    enum { OPEN_DIRECTORIES = 16 };
    nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

static bool is_directory(DIR *listing, const struct dirent *entry)
{
    struct stat status;
    return entry->d_type != DT_REG && fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
           S_ISDIR(status.st_mode);
}

GPtrArray *file_list(const char *directory, ListFilter filter)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    DIR *listing = opendir(directory);
    if (!listing)
        return names;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..") &&
            (filter == LIST_ALL || is_directory(listing, entry)))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    closedir(listing);
    g_ptr_array_sort(names, text_compare_pointed);
    return names;
}

bool file_check_apart(const char *input, const char *output, GError **error)
{
    struct stat in, out;
    return stat(input, &in) != 0 || stat(output, &out) != 0 || in.st_dev != out.st_dev ||
           in.st_ino != out.st_ino ||
           fail_usage(error, "writing %s would replace the input %s; give another --out", output,
                      input);
}

GBytes *file_map(const char *path, GError **error)
{
    /* Opening a pipe would block, and a device maps as empty. */
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        fail(error, "%s is not a regular file; save the data to a file first", path);
        return NULL;
    }
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

uint64_t file_checksum(GBytes *contents)
{
    size_t size;
    const void *data = g_bytes_get_data(contents, &size);
    return XXH3_64bits(data, size);
}
