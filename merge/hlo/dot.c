#include "merge/hlo/dot.h"

#include "common/text.h"
#include "common/vec.h"
#include "merge/hlo/schema.h"
#include "merge/hlo/text.h"

enum { LINE_CHARACTERS = 72 };

#define PS_PER_US 1e6
#define PS_PER_MS 1e9
/* The fill's saturation runs between these, from the least measured time to the most. */
#define PALEST 0.08
#define DEEPEST 0.7

typedef VEC(const HloInstruction *) InstructionList;

typedef struct {
    InstructionList users;
    size_t distance;
    bool shown;
} Node;

typedef struct {
    FILE *stream;
    const HloModule *module;
    const HloGraph *graph;
    Arena *scratch;
    Node *nodes; /* by serial */
    InstructionList shown;
    double total_ps, longest_ps;
} Drawing;

static void show(Drawing *drawing, const HloInstruction *instruction, size_t distance)
{
    Node *node = &drawing->nodes[instruction->serial];
    if (node->shown || drawing->shown.count == HLO_DOT_MAX_NODES)
        return;
    node->shown = true;
    node->distance = distance;
    VEC_PUSH(&drawing->shown, instruction);
}

/* Breadth first, so that it is the farthest nodes that miss the limit. */
static void show_around(Drawing *drawing, const HloInstruction *center, size_t width)
{
    size_t next = drawing->shown.count;
    for (show(drawing, center, 0); next < drawing->shown.count; next++) {
        const HloInstruction *instruction = drawing->shown.at[next];
        const Node *node = &drawing->nodes[instruction->serial];
        if (node->distance == width)
            continue;
        for (size_t i = 0; i < instruction->operands.count; i++)
            show(drawing, instruction->operands.at[i], node->distance + 1);
        /* Ops that merely share a constant are not neighbours. */
        if (instruction != center && hlo_is(instruction, "constant"))
            continue;
        for (size_t i = 0; i < node->users.count; i++)
            show(drawing, node->users.at[i], node->distance + 1);
    }
}

/* One line inside a quoted label, where backslashes and ampersands start escapes. */
static void write_line(FILE *stream, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_autofree char *line =
        g_utf8_substring(printable, 0, MIN(g_utf8_strlen(printable, -1), LINE_CHARACTERS));
    for (const char *c = line; *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', stream);
        fputc(*c, stream);
        if (*c == '&')
            fputs("amp;", stream);
    }
    if (*text)
        fputs(strlen(line) < strlen(printable) ? "...\\n" : "\\n", stream);
}

static void write_description(const Drawing *drawing, const HloInstruction *instruction)
{
    g_autoptr(GString) text = g_string_new(instruction->opcode);
    if (hlo_is(instruction, "constant"))
        hlo_print_literal(g_string_append_c(text, ' '), drawing->scratch, instruction);
    if (hlo_is(instruction, "parameter"))
        g_string_append_printf(text, " %d",
                               (int)field_int(instruction->bytes, INSTRUCTION_PARAMETER_NUMBER));
    hlo_print_attributes(text, drawing->scratch, instruction);
    write_line(drawing->stream, instruction->name);
    write_line(drawing->stream, text->str);
    hlo_shape_print(g_string_truncate(text, 0), instruction->shape, HLO_SHAPE_WITH_LAYOUT,
                    LINE_CHARACTERS);
    write_line(drawing->stream, text->str);
    write_line(drawing->stream,
               field_text(drawing->scratch, instruction->metadata, METADATA_OP_NAME));
}

static void write_hidden(const Drawing *drawing, const HloInstruction **neighbours, size_t count,
                         const char *kind)
{
    size_t hidden = 0;
    for (size_t i = 0; i < count; i++)
        hidden += !drawing->nodes[neighbours[i]->serial].shown;
    if (hidden)
        fprintf(drawing->stream, "(%zu %s%s not shown)\\n", hidden, kind, plural(hidden));
}

static void write_node(const Drawing *drawing, const HloInstruction *instruction)
{
    FILE *stream = drawing->stream;
    const HloTiming *timing = &drawing->graph->timings[instruction->serial];
    const InstructionList *users = &drawing->nodes[instruction->serial].users;
    fprintf(stream, "  n%zu [label=\"", instruction->serial);
    write_description(drawing, instruction);
    if (timing->self_ps > 0) {
        bool is_long = timing->self_ps >= PS_PER_MS;
        fprintf(stream, "%.2f %s in %" G_GUINT64_FORMAT " event%s, %.1f%% of the module\\n",
                timing->self_ps / (is_long ? PS_PER_MS : PS_PER_US), is_long ? "ms" : "us",
                timing->occurrences, plural(timing->occurrences),
                100 * timing->self_ps / drawing->total_ps);
    }
    write_hidden(drawing, (const HloInstruction **)instruction->operands.at,
                 instruction->operands.count, "operand");
    write_hidden(drawing, users->at, users->count, "user");
    fputc('"', stream);
    if (timing->self_ps > 0)
        fprintf(stream, ", fillcolor=\"0.06 %.3f 1\"",
                PALEST + (DEEPEST - PALEST) * timing->self_ps / drawing->longest_ps);
    fputs(instruction == drawing->graph->center ? ", penwidth=3];\n" : "];\n", stream);
}

static void write_edges(const Drawing *drawing, const HloInstruction *user, HloInstructions inputs,
                        bool is_control)
{
    for (size_t i = 0; i < inputs.count; i++) {
        if (!drawing->nodes[inputs.at[i]->serial].shown)
            continue;
        fprintf(drawing->stream, "  n%zu -> n%zu", inputs.at[i]->serial, user->serial);
        if (is_control)
            fputs(" [style=dotted]", drawing->stream);
        else if (inputs.count > 1)
            fprintf(drawing->stream, " [label=\" %zu\"]", i);
        fputs(";\n", drawing->stream);
    }
}

static void write_computation(const Drawing *drawing, const HloComputation *computation)
{
    fprintf(drawing->stream, " subgraph cluster_%zu {\n  label=\"", computation->position);
    write_line(drawing->stream, computation->name);
    fputs("\";\n", drawing->stream);
    for (size_t i = 0; i < drawing->shown.count; i++) {
        const HloInstruction *item = drawing->shown.at[i];
        if (item->computation != computation)
            continue;
        write_node(drawing, item);
        write_edges(drawing, item, item->operands, false);
        write_edges(drawing, item, item->control_predecessors, true);
    }
    fputs(" }\n", drawing->stream);
}

static void survey(Drawing *drawing)
{
    HloInstructions all = drawing->module->instructions;
    for (size_t i = 0; i < all.count; i++) {
        for (size_t k = 0; k < all.at[i]->operands.count; k++) {
            InstructionList *users = &drawing->nodes[all.at[i]->operands.at[k]->serial].users;
            if (!users->count || VEC_LAST(users) != all.at[i])
                VEC_PUSH(users, all.at[i]);
        }
        drawing->total_ps += drawing->graph->timings[i].self_ps;
        drawing->longest_ps = MAX(drawing->longest_ps, drawing->graph->timings[i].self_ps);
    }
}

void hlo_write_dot(FILE *stream, const HloModule *module, const HloGraph *graph)
{
    g_autoptr(Arena) scratch = arena_new();
    Drawing drawing = {stream, module, graph, scratch,
                       arena_array(scratch, Node, module->instructions.count)};
    survey(&drawing);
    show_around(&drawing, graph->center, graph->width);
    const HloComputation *body = hlo_fused_body(graph->center);
    if (body)
        show_around(&drawing, body->root, SIZE_MAX);

    fputs("digraph hlo {\n label=\"", stream);
    write_line(stream, graph->title);
    fputs("\";\n labelloc=t;\n fontname=Helvetica;\n color=gray70;\n"
          " node [shape=box, style=\"rounded,filled\", fillcolor=gray96, fontname=Helvetica,"
          " fontsize=10];\n edge [fontname=Helvetica, fontsize=9];\n",
          stream);
    write_computation(&drawing, graph->center->computation);
    if (body && drawing.nodes[body->root->serial].shown) {
        write_computation(&drawing, body);
        fprintf(stream, " n%zu -> n%zu [style=dashed, arrowhead=none];\n", body->root->serial,
                graph->center->serial);
    }
    fputs("}\n", stream);

    for (size_t i = 0; i < module->instructions.count; i++)
        VEC_FREE(&drawing.nodes[i].users);
    VEC_FREE(&drawing.shown);
}
