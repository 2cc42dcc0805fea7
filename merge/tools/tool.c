#include "merge/tools/tool.h"

#include "common/log.h"
#include "merge/pod/programs.h"
#include "proto/json/json.h"

#define TOOL_ADDRESS(name) &name##_tool,
static const Tool *const tools[] = {TOOLS(TOOL_ADDRESS)};

const Tool *tool_find(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        if (g_str_equal(name, tools[i]->name) || g_strcmp0(name, tools[i]->alias) == 0)
            return tools[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", tools[i]->name);
        if (tools[i]->alias)
            g_string_append_printf(known, " (or %s)", tools[i]->alias);
    }
    fail_usage(error, "there is no tool '%s'; the tools are %s", name, known->str);
    return NULL;
}

char *tool_descriptions(void)
{
    GString *text = g_string_new("Tools:");
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        g_string_append_printf(text, "\n  %-28s %s", tools[i]->name, tools[i]->summary);
        if (tools[i]->options) {
            g_autofree char *keys = g_strjoinv(", ", (char **)tools[i]->options);
            g_string_append_printf(text, "\n  %-28s Options: %s", "", keys);
        }
    }
    return g_string_free(text, FALSE);
}

const char *tool_option(const ToolCall *call, const char *key)
{
    return g_hash_table_lookup(call->options, key);
}

bool tool_print(const ToolCall *call, const void *message)
{
    if (call->format == FORMAT_PB)
        message_write(call->stream, message);
    else
        json_write_message(call->stream, message, JSON_PROTO3);
    return true;
}

void tool_warn_of_command_buffers(const ToolCall *call)
{
    const char *advice = pod_command_buffer_advice(call->pod, call->arena);
    if (advice)
        log_warning("%s", advice);
}

Trace *tool_open_trace(ToolCall *call, const Input *input)
{
    g_autoptr(GError) error = NULL;
    Trace *trace = input->trace_path ? trace_open(input->trace_path, &error) : NULL;
    if (!trace)
        inputs_mark_absent(call->inputs, input->name,
                           error ? error->message
                                 : "this tool reads the raw trace, and only its summary is here; "
                                   "get it with `podprof fetch`");
    return trace;
}
