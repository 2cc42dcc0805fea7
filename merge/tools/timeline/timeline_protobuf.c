/* Upstream's Trace message, as a run of small ones that read as one. */
#include <inttypes.h>

#include "merge/tools/timeline/timeline.h"
#include "proto/message.h"
#include "proto/upstream/trace_events.pb-c.h"

/* The caller owns the text. */
static char *value_text(const Stat *arg)
{
    if (arg->kind == XSTAT_DOUBLE)
        return g_strdup_printf("%g", stat_number(*arg));
    if (arg->kind == XSTAT_INT)
        return g_strdup_printf("%" PRId64, (int64_t)arg->bits);
    if (arg->kind == XSTAT_UINT)
        return g_strdup_printf("%" PRIu64, arg->bits);
    size_t size = wire_size(arg->text);
    return g_utf8_make_valid(size ? (const char *)arg->text.at : "", size);
}

static void write_slice(FILE *stream, const TimelineSlice *slice)
{
    g_autofree Xprof__TraceEvent__ArgsEntry *entries =
        g_new(Xprof__TraceEvent__ArgsEntry, slice->arg_count);
    g_autofree Xprof__TraceEvent__ArgsEntry **args =
        g_new(Xprof__TraceEvent__ArgsEntry *, slice->arg_count);
    for (size_t i = 0; i < slice->arg_count; i++) {
        args[i] = &entries[i];
        xprof__trace_event__args_entry__init(args[i]);
        args[i]->key = (char *)slice->args[i].name;
        args[i]->value = value_text(&slice->args[i]);
    }
    Xprof__TraceEvent event = XPROF__TRACE_EVENT__INIT;
    event.device_id = slice->process;
    event.resource_id = slice->track;
    event.name = (char *)slice->name;
    event.timestamp_ps = slice->start_ps;
    event.duration_ps = slice->end_ps - slice->start_ps;
    event.n_args = slice->arg_count;
    event.args = args;
    Xprof__Trace trace = XPROF__TRACE__INIT;
    trace.n_trace_events = 1;
    trace.trace_events = (Xprof__TraceEvent *[]){&event};
    message_write(stream, &trace);
    for (size_t i = 0; i < slice->arg_count; i++)
        g_free(entries[i].value);
}

static void write_process(FILE *stream, const Process *process)
{
    g_autoptr(Arena) arena = arena_new();
    Xprof__Trace *trace = MESSAGE_NEW(arena, xprof__trace);
    Xprof__Trace__DevicesEntry *device =
        MESSAGE_ADD(arena, trace, devices, xprof__trace__devices_entry);
    device->value = MESSAGE_NEW(arena, xprof__device);
    device->key = device->value->device_id = process->id;
    device->value->name = process->name;
    VEC_EACH(track, &process->tracks) {
        Xprof__Device__ResourcesEntry *resource =
            MESSAGE_ADD(arena, device->value, resources, xprof__device__resources_entry);
        resource->value = MESSAGE_NEW(arena, xprof__resource);
        resource->key = resource->value->resource_id = track->id;
        resource->value->name = track->name;
    }
    message_write(stream, trace);
}

const TimelineFormat timeline_protobuf = {.slice = write_slice, .process = write_process};
