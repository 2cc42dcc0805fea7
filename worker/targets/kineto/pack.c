#include "worker/targets/kineto/pack.h"

#define ZLIB_CONST
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/file.h"

enum { PIECE_BYTES = 256 << 10, GZIP_HEADER = 16, MEMORY_LEVEL = 8, NICENESS = 10 };

static bool write_packed(FILE *stream, void *source, GError **error)
{
    g_autofree uint8_t *in = g_malloc(PIECE_BYTES), *out = g_malloc(PIECE_BYTES);
    z_stream packer = {0};
    deflateInit2(&packer, Z_BEST_SPEED, Z_DEFLATED, GZIP_HEADER + MAX_WBITS, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    ssize_t size = 1;
    while (size > 0 && (size = read(*(int *)source, in, PIECE_BYTES)) >= 0) {
        packer.next_in = in;
        packer.avail_in = size;
        do {
            packer.next_out = out;
            packer.avail_out = PIECE_BYTES;
            deflate(&packer, size ? Z_NO_FLUSH : Z_FINISH);
            fwrite(out, 1, PIECE_BYTES - packer.avail_out, stream);
        } while (!packer.avail_out);
    }
    bool is_whole = size == 0 || fail_errno(error, "cannot read the trace");
    deflateEnd(&packer);
    return is_whole;
}

bool pack_trace(const char *from, uid_t owner, const char *to, GError **error)
{
    /* On Linux this is the thread's alone. */
    setpriority(PRIO_PROCESS, 0, NICENESS);
    int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (source < 0)
        return fail_errno(error, "cannot read %s", from);
    struct stat status;
    bool packed = fstat(source, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == owner
                      ? file_write(to, write_packed, &source, error)
                      : fail(error, "%s is not a plain file of the job's user", from);
    close(source);
    return packed;
}
