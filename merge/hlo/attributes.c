#include "merge/hlo/schema.h"
#include "merge/hlo/text.h"

enum { SLICE_START = 1, SLICE_LIMIT, SLICE_STRIDE };
enum { PADDING_DIMENSIONS = 1, PADDING_LOW = 1, PADDING_HIGH, PADDING_INTERIOR };
enum { MAX_MESH_AXES = 64 };
enum {
    SHARDING_TYPE = 1,
    SHARDING_TILES = 3,
    SHARDING_DEVICES = 4,
    SHARDING_MEMBERS = 5,
    SHARDING_REPLICATE_LAST = 6,
    SHARDING_RESHAPE = 9,
    SHARDING_TRANSPOSE = 10,
    SHARDING_NAMED = 14,
};
enum { SHARDED_REPLICATED, SHARDED_MAXIMAL, SHARDED_TUPLE, SHARDED_TILED, SHARDED_MANUAL };

typedef struct {
    GString *text;
    Arena *arena;
} Printer;

/* Appends the value of a field that `message` has. Appending nothing hides the attribute. */
typedef void PrintValue(Printer *out, Wire message, uint32_t number);

static void put(Printer *out, const char *text)
{
    g_string_append(out->text, text);
}

static void put_int(Printer *out, const char *before, Wire message, uint32_t number)
{
    put(out, before);
    hlo_print_int(out->text, field_int(message, number));
}

static void put_ints(Printer *out, const char *before, Wire message, uint32_t number,
                     const char *after)
{
    put(out, before);
    hlo_print_ints(out->text, field_ints(out->arena, message, number));
    put(out, after);
}

static void print_int(Printer *out, Wire message, uint32_t number)
{
    put_int(out, "", message, number);
}

static void print_group_count(Printer *out, Wire message, uint32_t number)
{
    if (field_int(message, number) > 1)
        print_int(out, message, number);
}

static void print_flag(Printer *out, Wire message, uint32_t number)
{
    put(out, field_int(message, number) ? "true" : "");
}

static void print_list(Printer *out, Wire message, uint32_t number)
{
    put_ints(out, "{", message, number, "}");
}

static void print_first(Printer *out, Wire message, uint32_t number)
{
    put_ints(out, "", message, number, "");
}

static void print_word(Printer *out, Wire message, uint32_t number)
{
    put(out, field_text(out->arena, message, number));
}

static void print_string(Printer *out, Wire message, uint32_t number)
{
    g_autofree char *escaped = g_strescape(field_text(out->arena, message, number), NULL);
    g_string_append_printf(out->text, "\"%s\"", escaped);
}

static void print_slice(Printer *out, Wire message, uint32_t number)
{
    put(out, "{");
    Wire range;
    for (size_t i = 0; field_next(&message, number, &range); i++) {
        put_int(out, i ? ", [" : "[", range, SLICE_START);
        put_int(out, ":", range, SLICE_LIMIT);
        if (field_int(range, SLICE_STRIDE) != 1)
            put_int(out, ":", range, SLICE_STRIDE);
        put(out, "]");
    }
    put(out, "}");
}

static void print_padding(Printer *out, Wire message, uint32_t number)
{
    Wire config = field_bytes(message, number), dimension;
    for (size_t i = 0; field_next(&config, PADDING_DIMENSIONS, &dimension); i++) {
        put_int(out, i ? "x" : "", dimension, PADDING_LOW);
        put_int(out, "_", dimension, PADDING_HIGH);
        if (field_int(dimension, PADDING_INTERIOR))
            put_int(out, "_", dimension, PADDING_INTERIOR);
    }
}

/* One value per dimension, unless all are `usual`. Padding has a value for each end. */
static void put_window_part(Printer *out, const char *name, Wire window, uint32_t number,
                            int64_t usual)
{
    size_t start = out->text->len;
    bool unusual = false;
    Wire dimension;
    for (size_t i = 0; field_next(&window, WINDOW_DIMENSIONS, &dimension); i++) {
        put_int(out, i ? "x" : name, dimension, number);
        unusual |= field_int(dimension, number) != usual;
        if (number == WINDOW_PADDING_LOW) {
            put_int(out, "_", dimension, WINDOW_PADDING_HIGH);
            unusual |= field_int(dimension, WINDOW_PADDING_HIGH) != usual;
        }
    }
    if (!unusual)
        g_string_truncate(out->text, start);
}

static void print_window(Printer *out, Wire message, uint32_t number)
{
    Wire window = field_bytes(message, number);
    if (!wire_size(window))
        return;
    put(out, "{");
    put_window_part(out, "size=", window, WINDOW_SIZE, -1);
    put_window_part(out, " stride=", window, WINDOW_STRIDE, 1);
    put_window_part(out, " pad=", window, WINDOW_PADDING_LOW, 0);
    put_window_part(out, " lhs_dilate=", window, WINDOW_BASE_DILATION, 1);
    put_window_part(out, " rhs_dilate=", window, WINDOW_DILATION, 1);
    put_window_part(out, " rhs_reversal=", window, WINDOW_REVERSAL, 0);
    put(out, "}");
}

/* Labels one array's dimensions: two by the given letters, and the spatial ones by digits. */
static void put_labels(Printer *out, Wire numbers, const char letters[2], uint32_t first,
                       uint32_t second, uint32_t spatial_field)
{
    Ints spatial = field_ints(out->arena, numbers, spatial_field);
    size_t rank = MIN(spatial.count + 2, HLO_MAX_RANK);
    for (int64_t dimension = 0; dimension < (int64_t)rank; dimension++) {
        size_t i = 0;
        while (i < spatial.count && spatial.at[i] != dimension)
            i++;
        if (i < spatial.count)
            g_string_append_printf(out->text, "%zu", i);
        else if (field_int(numbers, first) == dimension)
            g_string_append_c(out->text, letters[0]);
        else
            g_string_append_c(out->text,
                              field_int(numbers, second) == dimension ? letters[1] : '?');
    }
}

static void print_labels(Printer *out, Wire message, uint32_t number)
{
    Wire numbers = field_bytes(message, number);
    put_labels(out, numbers, "bf", CONVOLUTION_INPUT_BATCH, CONVOLUTION_INPUT_FEATURE,
               CONVOLUTION_INPUT_SPATIAL);
    put(out, "_");
    put_labels(out, numbers, "io", CONVOLUTION_KERNEL_INPUT_FEATURE,
               CONVOLUTION_KERNEL_OUTPUT_FEATURE, CONVOLUTION_KERNEL_SPATIAL);
    put(out, "->");
    put_labels(out, numbers, "bf", CONVOLUTION_OUTPUT_BATCH, CONVOLUTION_OUTPUT_FEATURE,
               CONVOLUTION_OUTPUT_SPATIAL);
}

static void print_groups(Printer *out, Wire message, uint32_t number)
{
    put(out, "{");
    Wire group;
    for (size_t i = 0; field_next(&message, number, &group); i++)
        put_ints(out, i ? ",{" : "{", group, GROUP_IDS, "}");
    put(out, "}");
}

/* Device numbers written as a reshaped and transposed count: <=[2,4]T(1,0). */
static void put_iota(Printer *out, Wire message, uint32_t reshape, uint32_t transpose)
{
    put_ints(out, "<=[", message, reshape, "]");
    if (field_ints(out->arena, message, transpose).count > 1)
        put_ints(out, "T(", message, transpose, ")");
}

static void print_iota_groups(Printer *out, Wire message, uint32_t number)
{
    Wire iota = field_bytes(message, number);
    put_int(out, "[", iota, IOTA_GROUP_COUNT);
    put_int(out, ",", iota, IOTA_GROUP_SIZE);
    put(out, "]");
    put_iota(out, iota, IOTA_RESHAPE, IOTA_TRANSPOSE);
}

static void print_device_list(Printer *out, Wire message, uint32_t number)
{
    Wire list = field_bytes(message, number);
    if (field_present(list, DEVICE_LIST_IOTA))
        print_iota_groups(out, list, DEVICE_LIST_IOTA);
    else
        print_groups(out, list, DEVICE_LIST_GROUPS);
}

/* Groups that run along some axes of a device mesh: mesh['x'=2,'y'=4] {'y'}. */
static void print_mesh_groups(Printer *out, Wire message, uint32_t number)
{
    Wire list = field_bytes(message, number), mesh = field_bytes(list, MESH_LIST_MESH), item;
    const char *names[MAX_MESH_AXES];
    size_t count = 0;
    put(out, "mesh[");
    for (; count < MAX_MESH_AXES && field_next(&mesh, MESH_AXES, &item); count++) {
        names[count] = arena_printf(out->arena, "'%.*s'", HLO_MAX_NAME,
                                    field_text(out->arena, item, AXIS_NAME));
        put(out, count ? "," : "");
        put(out, names[count]);
        put_int(out, "=", item, AXIS_SIZE);
    }
    put(out, "] {");
    for (size_t i = 0; i < MAX_MESH_AXES && field_next(&list, MESH_LIST_AXES, &item); i++) {
        uint64_t axis = field_int(item, REFERENCE_AXIS);
        Wire part = field_bytes(item, REFERENCE_PART);
        put(out, i ? "," : "");
        put(out, axis < count ? names[axis] : "?");
        if (wire_size(part)) {
            put_int(out, ":(", part, PART_SKIPPED);
            put_int(out, ")", part, PART_SIZE);
        }
    }
    put(out, "}");
}

static void print_pairs(Printer *out, Wire message, uint32_t number)
{
    put(out, "{");
    Wire pair;
    for (size_t i = 0; field_next(&message, number, &pair); i++) {
        put_int(out, i ? ",{" : "{", pair, PAIR_SOURCE);
        put_int(out, ",", pair, PAIR_TARGET);
        put(out, "}");
    }
    put(out, "}");
}

static void put_array_sharding(Printer *out, Wire sharding)
{
    switch (field_present(sharding, SHARDING_NAMED) ? -1 : field_int(sharding, SHARDING_TYPE)) {
    case SHARDED_REPLICATED:
        put(out, "{replicated}");
        break;
    case SHARDED_MANUAL:
        put(out, "{manual}");
        break;
    case SHARDED_MAXIMAL:
        put_ints(out, "{maximal device=", sharding, SHARDING_DEVICES, "}");
        break;
    case SHARDED_TILED:
        put_ints(out, "{devices=[", sharding, SHARDING_TILES, "]");
        if (field_present(sharding, SHARDING_RESHAPE))
            put_iota(out, sharding, SHARDING_RESHAPE, SHARDING_TRANSPOSE);
        else
            put_ints(out, "", sharding, SHARDING_DEVICES, "");
        put(out, field_int(sharding, SHARDING_REPLICATE_LAST) ? " last_tile_dim_replicate}" : "}");
        break;
    default:
        put(out, "{...}");
    }
}

static void print_sharding(Printer *out, Wire message, uint32_t number)
{
    Wire sharding = field_bytes(message, number), member;
    if (field_int(sharding, SHARDING_TYPE) != SHARDED_TUPLE) {
        put_array_sharding(out, sharding);
        return;
    }
    put(out, "{");
    for (size_t i = 0; field_next(&sharding, SHARDING_MEMBERS, &member); i++) {
        hlo_print_separator(out->text, i);
        put_array_sharding(out, member);
    }
    put(out, "}");
}

static const struct {
    const char *name;
    PrintValue *print;
    uint32_t field;
    uint32_t inner;     /* if set, the value is this field of the message in `field` */
    const char *opcode; /* if set, the row is for this opcode alone, and shown even if absent */
} attributes[] = {
    {"kind", print_word, INSTRUCTION_FUSION_KIND},
    {"index", print_int, INSTRUCTION_TUPLE_INDEX, .opcode = "get-tuple-element"},
    {"direction", print_word, INSTRUCTION_DIRECTION},
    {"channel_id", print_int, INSTRUCTION_CHANNEL_ID},
    {"replica_groups", print_groups, INSTRUCTION_REPLICA_GROUPS},
    {"replica_groups", print_device_list, INSTRUCTION_DEVICE_LIST},
    {"replica_groups", print_iota_groups, INSTRUCTION_IOTA_DEVICE_LIST},
    {"replica_groups", print_mesh_groups, INSTRUCTION_MESH_DEVICE_LIST},
    {"source_target_pairs", print_pairs, INSTRUCTION_SOURCE_TARGET_PAIRS},
    {"use_global_device_ids", print_flag, INSTRUCTION_GLOBAL_DEVICE_IDS},
    {"iota_dimension", print_first, INSTRUCTION_DIMENSIONS, .opcode = "iota"},
    {"dimensions", print_list, INSTRUCTION_DIMENSIONS, .opcode = "broadcast"},
    {"dimensions", print_list, INSTRUCTION_DIMENSIONS},
    {"is_stable", print_flag, INSTRUCTION_IS_STABLE},
    {"k", print_int, INSTRUCTION_K},
    {"slice", print_slice, INSTRUCTION_SLICE},
    {"dynamic_slice_sizes", print_list, INSTRUCTION_DYNAMIC_SLICE_SIZES},
    {"padding", print_padding, INSTRUCTION_PADDING},
    {"window", print_window, INSTRUCTION_WINDOW},
    {"dim_labels", print_labels, INSTRUCTION_CONVOLUTION_DIMENSIONS},
    {"feature_group_count", print_group_count, INSTRUCTION_FEATURE_GROUPS},
    {"batch_group_count", print_group_count, INSTRUCTION_BATCH_GROUPS},
    {"lhs_batch_dims", print_list, INSTRUCTION_DOT_DIMENSIONS, DOT_LHS_BATCH},
    {"lhs_contracting_dims", print_list, INSTRUCTION_DOT_DIMENSIONS, DOT_LHS_CONTRACTING},
    {"rhs_batch_dims", print_list, INSTRUCTION_DOT_DIMENSIONS, DOT_RHS_BATCH},
    {"rhs_contracting_dims", print_list, INSTRUCTION_DOT_DIMENSIONS, DOT_RHS_CONTRACTING},
    {"offset_dims", print_list, INSTRUCTION_GATHER_DIMENSIONS, 1, "gather"},
    {"collapsed_slice_dims", print_list, INSTRUCTION_GATHER_DIMENSIONS, 2, "gather"},
    {"start_index_map", print_list, INSTRUCTION_GATHER_DIMENSIONS, 3, "gather"},
    {"operand_batching_dims", print_list, INSTRUCTION_GATHER_DIMENSIONS, 5},
    {"start_indices_batching_dims", print_list, INSTRUCTION_GATHER_DIMENSIONS, 6},
    {"index_vector_dim", print_int, INSTRUCTION_GATHER_DIMENSIONS, 4, "gather"},
    {"slice_sizes", print_list, INSTRUCTION_GATHER_SLICE_SIZES},
    {"update_window_dims", print_list, INSTRUCTION_SCATTER_DIMENSIONS, 1, "scatter"},
    {"inserted_window_dims", print_list, INSTRUCTION_SCATTER_DIMENSIONS, 2, "scatter"},
    {"scatter_dims_to_operand_dims", print_list, INSTRUCTION_SCATTER_DIMENSIONS, 3, "scatter"},
    {"input_batching_dims", print_list, INSTRUCTION_SCATTER_DIMENSIONS, 5},
    {"scatter_indices_batching_dims", print_list, INSTRUCTION_SCATTER_DIMENSIONS, 6},
    {"index_vector_dim", print_int, INSTRUCTION_SCATTER_DIMENSIONS, 4, "scatter"},
    {"exponent_bits", print_int, INSTRUCTION_EXPONENT_BITS, .opcode = "reduce-precision"},
    {"mantissa_bits", print_int, INSTRUCTION_MANTISSA_BITS, .opcode = "reduce-precision"},
    {"fft_length", print_list, INSTRUCTION_FFT_LENGTH},
    {"custom_call_target", print_string, INSTRUCTION_CUSTOM_CALL_TARGET},
    {"sharding", print_sharding, INSTRUCTION_SHARDING},
};

void hlo_print_attributes(GString *text, Arena *arena, const HloInstruction *instruction)
{
    Printer out = {text, arena};
    uint32_t last_printed = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        Wire message = instruction->bytes;
        uint32_t number = attributes[i].field;
        if (!attributes[i].opcode && !hlo_has_field(instruction, number))
            continue;
        if (attributes[i].inner) {
            message = field_bytes(message, number);
            number = attributes[i].inner;
        } else if (number == last_printed) {
            continue; /* an earlier row gave this field its opcode's own name */
        }
        if (attributes[i].opcode ? !hlo_is(instruction, attributes[i].opcode)
                                 : !field_present(message, number))
            continue;
        size_t start = text->len;
        hlo_print_words(text, ", ", attributes[i].name, "=");
        size_t value_start = text->len;
        attributes[i].print(&out, message, number);
        if (text->len == value_start)
            g_string_truncate(text, start);
        last_printed = attributes[i].field;
    }
}
