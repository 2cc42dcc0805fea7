#include "merge/hlo/text.h"

#include <inttypes.h>

#include "common/text.h"
#include "common/vec.h"
#include "merge/hlo/schema.h"

enum { EXPRESSION_LIMIT = 2000 };

static const char *sigil(HloTextStyle style)
{
    return style == HLO_TEXT_SHORT ? "" : "%";
}

static void print_operands(GString *text, HloInstructions operands, HloTextStyle style)
{
    size_t start = text->len;
    for (size_t i = 0; i < operands.count; i++) {
        if (style == HLO_TEXT_SHORT)
            g_string_append(text, i ? ", " : "");
        else
            hlo_print_separator(text, i);
        if (style == HLO_TEXT_EXPRESSION) {
            if (text->len - start > EXPRESSION_LIMIT) {
                g_string_append(text, "...");
                return;
            }
            hlo_shape_print(text, operands.at[i]->shape, HLO_SHAPE_WITH_LAYOUT, EXPRESSION_LIMIT);
            g_string_append_c(text, ' ');
        }
        hlo_print_words(text, sigil(style), operands.at[i]->name, "");
    }
}

static void print_callees(GString *text, const HloInstruction *instruction, HloTextStyle style)
{
    HloComputation **callees = instruction->callees.at;
    size_t count = instruction->callees.count;
    const char *mark = sigil(style);
    if (count == 2 && hlo_is(instruction, "while")) {
        g_string_append_printf(text, ", condition=%s%s, body=%s%s", mark, callees[1]->name, mark,
                               callees[0]->name);
    } else if (count == 2 && hlo_is(instruction, "select-and-scatter")) {
        g_string_append_printf(text, ", select=%s%s, scatter=%s%s", mark, callees[0]->name, mark,
                               callees[1]->name);
    } else if (count == 1 && !hlo_is(instruction, "conditional") &&
               !hlo_is(instruction, "custom-call")) {
        bool calls =
            hlo_is(instruction, "fusion") || g_str_has_prefix(instruction->opcode, "async");
        hlo_print_words(text, calls ? ", calls=" : ", to_apply=", mark, callees[0]->name);
    } else if (count) {
        g_string_append_printf(text, ", %s_computations={",
                               hlo_is(instruction, "conditional") ? "branch" : "called");
        for (size_t i = 0; i < count; i++)
            g_string_append_printf(text, "%s%s%s", i ? ", " : "", mark, callees[i]->name);
        g_string_append_c(text, '}');
    }
}

static void print_quoted(GString *text, const char *name, const char *value)
{
    if (!*value)
        return;
    g_string_append_printf(text, "%s%s=\"", text->len ? " " : "", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value);
    }
    g_string_append_c(text, '"');
}

static void print_metadata(GString *text, Arena *arena, const HloModule *module,
                           const HloInstruction *instruction)
{
    g_autoptr(GString) items = g_string_new("");
    HloSource source = hlo_source(arena, module, instruction);
    print_quoted(items, "op_type", field_text(arena, instruction->metadata, METADATA_OP_TYPE));
    print_quoted(items, "op_name", field_text(arena, instruction->metadata, METADATA_OP_NAME));
    print_quoted(items, "source_file", source.file);
    if (*source.file)
        g_string_append_printf(items, " source_line=%d", source.line);
    if (items->len)
        g_string_append_printf(text, ", metadata={%s}", items->str);
}

void hlo_print_instruction(GString *text, const HloModule *module,
                           const HloInstruction *instruction, HloTextStyle style)
{
    g_autoptr(Arena) scratch = arena_new();
    hlo_print_words(text, sigil(style), instruction->name, " = ");
    hlo_shape_print(text, instruction->shape, HLO_SHAPE_WITH_LAYOUT,
                    style == HLO_TEXT_EXPRESSION ? EXPRESSION_LIMIT : SIZE_MAX);
    hlo_print_words(text, " ", instruction->opcode, "(");
    if (hlo_is(instruction, "parameter"))
        g_string_append_printf(text, "%" PRId64,
                               field_int(instruction->bytes, INSTRUCTION_PARAMETER_NUMBER));
    else if (hlo_is(instruction, "constant"))
        hlo_print_literal(text, scratch, instruction);
    else
        print_operands(text, instruction->operands, style);
    g_string_append_c(text, ')');
    hlo_print_attributes(text, scratch, instruction);
    print_callees(text, instruction, style);
    if (style != HLO_TEXT_EXPRESSION && instruction->control_predecessors.count) {
        g_string_append(text, ", control-predecessors={");
        print_operands(text, instruction->control_predecessors, style);
        g_string_append_c(text, '}');
    }
    if (style == HLO_TEXT_LONG) {
        print_metadata(text, scratch, module, instruction);
        Wire config = hlo_backend_config(module, instruction);
        if (wire_size(config))
            g_string_append_printf(text, ", backend_config=%.*s", (int)wire_size(config),
                                   config.at);
    }
}

typedef struct {
    int64_t number;
    const HloInstruction *instruction;
} Parameter;

static int compare_parameters(const void *a, const void *b)
{
    return COMPARE(((const Parameter *)a)->number, ((const Parameter *)b)->number);
}

static void print_signature(GString *text, const HloComputation *computation)
{
    VEC(Parameter) parameters = {0};
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        if (hlo_is(instruction, "parameter"))
            VEC_PUSH(&parameters,
                     (Parameter){field_int(instruction->bytes, INSTRUCTION_PARAMETER_NUMBER),
                                 instruction});
    }
    VEC_SORT(&parameters, compare_parameters);
    g_string_append(text, " (");
    VEC_EACH(parameter, &parameters) {
        g_string_append_printf(text, "%s%s: ", parameter == parameters.at ? "" : ", ",
                               parameter->instruction->name);
        hlo_shape_print(text, parameter->instruction->shape, HLO_SHAPE_PLAIN, SIZE_MAX);
    }
    g_string_append(text, ") -> ");
    hlo_shape_print(text, computation->root->shape, HLO_SHAPE_PLAIN, SIZE_MAX);
    VEC_FREE(&parameters);
}

static void flush_line(FILE *stream, GString *line)
{
    g_autofree char *printable = text_printable(line->str);
    fprintf(stream, "%s\n", printable);
    g_string_truncate(line, 0);
}

static void write_computation(FILE *stream, const HloModule *module,
                              const HloComputation *computation, HloTextStyle style)
{
    g_autoptr(GString) line = g_string_new(computation == module->entry ? "ENTRY " : "");
    g_string_append_printf(line, "%s%s", sigil(style), computation->name);
    if (style == HLO_TEXT_LONG)
        print_signature(line, computation);
    flush_line(stream, g_string_append(line, " {"));
    for (size_t i = 0; i < computation->instructions.count; i++) {
        size_t position = computation->schedule.count ? (size_t)computation->schedule.at[i] : i;
        const HloInstruction *instruction = computation->instructions.at[position];
        g_string_append(line, instruction == computation->root ? "  ROOT " : "  ");
        hlo_print_instruction(line, module, instruction, style);
        flush_line(stream, line);
    }
    fputs("}\n", stream);
}

void hlo_write_module(FILE *stream, const HloModule *module, HloTextStyle style)
{
    g_autoptr(GString) line = g_string_new("");
    g_string_printf(line, "HloModule %s%s", module->name,
                    module->entry->schedule.count ? ", is_scheduled=true" : "");
    flush_line(stream, line);
    for (size_t i = 0; i < module->computations.count; i++) {
        fputc('\n', stream);
        write_computation(stream, module, module->computations.at[i], style);
    }
}
