/* A summary through the reduce and the tools. The input is the bare message, as mutations of a
 * whole file would only fail its checksum. */
#include <sys/mman.h>
#include <unistd.h>

#include "merge/summary/summary.h"
#include "merge/tools/tool.h"
#include "proto/message.h"
#include "tests/fuzz/fuzz.h"

#define TOOL_NAME(name) #name,

static void run_tools(const Pod *pod)
{
    static const char *const names[] = {TOOLS(TOOL_NAME)};
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) options = g_hash_table_new(g_str_hash, g_str_equal);
    ToolCall call = {pod->inputs, pod, options, .stream = fopen("/dev/null", "w"), .arena = arena};
    tool_print(&call, pod_op_stats(pod, arena));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const Tool *tool = tool_find(names[i], NULL);
        g_autoptr(GError) error = NULL;
        if (tool && tool->needs_pod)
            g_assert(tool->run(&call, &error) == !error);
    }
    fclose(call.stream);
}

/* As a pod of two hosts, so that steps and collectives get paired. */
static void reduce(Arena *arena, GBytes *encoded)
{
    size_t size;
    const void *bytes = g_bytes_get_data(encoded, &size);
    int file = memfd_create("summary", MFD_CLOEXEC);
    g_assert(write(file, bytes, size) == (ssize_t)size);
    char *path = arena_printf(arena, "/proc/self/fd/%d", file);
    Inputs inputs = {arena};
    VEC_PUSH(&inputs.items, (Input){"a", .summary_path = path});
    VEC_PUSH(&inputs.items, (Input){"b", .summary_path = path});
    g_autoptr(GError) error = NULL;
    Pod *pod = pod_build(&inputs, 1, &error);
    if (pod) {
        run_tools(pod);
        pod_free(pod);
    }
    VEC_FREE(&inputs.items);
    VEC_FREE(&inputs.absent);
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GBytes) as_file = g_bytes_new_static(data, size);
    summary_decode(arena, as_file, NULL);

    const Podprof__Summary *summary =
        message_unpack(arena, &podprof__summary__descriptor, data, size);
    g_autoptr(GBytes) encoded = summary ? summary_encode(summary) : NULL;
    if (encoded)
        reduce(arena, encoded);
    return 0;
}
