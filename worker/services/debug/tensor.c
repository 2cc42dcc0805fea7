#include "worker/services/debug/tensor.h"

#include <math.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef double ElementReader(const uint8_t *element);

#define DEFINE_READER(type)                                                                        \
    static double read_##type(const uint8_t *element)                                              \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, element, sizeof value);                                                     \
        return value;                                                                              \
    }
DEFINE_READER(float)
DEFINE_READER(double)
DEFINE_READER(int8_t)
DEFINE_READER(int16_t)
DEFINE_READER(int32_t)
DEFINE_READER(int64_t)
DEFINE_READER(uint8_t)
DEFINE_READER(uint16_t)
DEFINE_READER(uint32_t)
DEFINE_READER(uint64_t)

/* A narrow float's value, with no special meaning given to its highest exponent. */
static double finite_value(unsigned bits, int exponent_bits, int fraction_bits)
{
    int one = 1 << fraction_bits, bias = (1 << (exponent_bits - 1)) - 1;
    int fraction = bits & (one - 1), exponent = bits >> fraction_bits & ((1 << exponent_bits) - 1);
    double size = ldexp(fraction + (exponent ? one : 0), MAX(exponent, 1) - bias - fraction_bits);
    return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

static double half_value(unsigned bits)
{
    enum { MAGNITUDE = 0x7fff, INFINITE = 0x7c00 };
    double value = finite_value(bits, 5, 10);
    if ((bits & MAGNITUDE) < INFINITE)
        return value;
    return (bits & MAGNITUDE) == INFINITE ? copysign(INFINITY, value) : NAN;
}

static double read_half(const uint8_t *element)
{
    return half_value(element[0] | element[1] << 8);
}

/* The upper 16 bits of a 32-bit float. */
static double read_bfloat16(const uint8_t *element)
{
    return read_float((uint8_t[]){0, 0, element[0], element[1]});
}

/* The upper 8 bits of a 16-bit float. */
static double read_e5m2(const uint8_t *element)
{
    return half_value(*element << 8);
}

static double read_e4m3fn(const uint8_t *element)
{
    enum { NOT_A_NUMBER = 0x7f };
    return (*element & NOT_A_NUMBER) == NOT_A_NUMBER ? NAN : finite_value(*element, 4, 3);
}

/* hypot() alone would let an infinite part hide a NaN. */
static double magnitude(double real, double imaginary)
{
    return isunordered(real, imaginary) ? NAN : hypot(real, imaginary);
}

static double read_complex64(const uint8_t *element)
{
    return magnitude(read_float(element), read_float(element + sizeof(float)));
}

static double read_complex128(const uint8_t *element)
{
    return magnitude(read_double(element), read_double(element + sizeof(double)));
}

typedef struct {
    const char *name;
    size_t size;
    ElementReader *read; /* NULL if the elements are not numbers */
} Dtype;

static const Dtype dtypes[] = {
    [1] = {"float32", 4, read_float},
    [2] = {"float64", 8, read_double},
    [3] = {"int32", 4, read_int32_t},
    [4] = {"uint8", 1, read_uint8_t},
    [5] = {"int16", 2, read_int16_t},
    [6] = {"int8", 1, read_int8_t},
    [7] = {"string"},
    [8] = {"complex64", 8, read_complex64},
    [9] = {"int64", 8, read_int64_t},
    [10] = {"bool", 1, read_uint8_t},
    [11] = {"qint8", 1, read_int8_t},
    [12] = {"quint8", 1, read_uint8_t},
    [13] = {"qint32", 4, read_int32_t},
    [14] = {"bfloat16", 2, read_bfloat16},
    [15] = {"qint16", 2, read_int16_t},
    [16] = {"quint16", 2, read_uint16_t},
    [17] = {"uint16", 2, read_uint16_t},
    [18] = {"complex128", 16, read_complex128},
    [19] = {"float16", 2, read_half},
    [20] = {"resource"},
    [21] = {"variant"},
    [22] = {"uint32", 4, read_uint32_t},
    [23] = {"uint64", 8, read_uint64_t},
    [24] = {"float8_e5m2", 1, read_e5m2},
    [25] = {"float8_e4m3fn", 1, read_e4m3fn},
};

static const Dtype *find_dtype(int number)
{
    return &dtypes[number > 0 && (size_t)number < G_N_ELEMENTS(dtypes) ? number : 0];
}

static char *dtype_name(Arena *arena, int number)
{
    return (char *)find_dtype(number)->name ?: arena_printf(arena, "dtype%d", number);
}

void reduction_start(Reduction *reduction, const TensorType *type)
{
    *reduction = (Reduction){.type = *type, .min = INFINITY, .max = -INFINITY};
}

static inline void add_value(Reduction *reduction, double value)
{
    if (reduction->seen < (int64_t)G_N_ELEMENTS(reduction->leading))
        reduction->leading[reduction->seen] = value;
    reduction->seen++;
    if (isfinite(value)) {
        reduction->min = MIN(reduction->min, value);
        reduction->max = MAX(reduction->max, value);
        reduction->sum += value;
    } else if (isnan(value)) {
        reduction->nans++;
    } else {
        reduction->infinities++;
    }
}

void reduction_add(Reduction *reduction, Wire content)
{
    const Dtype *dtype = find_dtype(reduction->type.dtype);
    while (dtype->read && !wire_done(&content)) {
        if (!reduction->split_size && wire_size(content) >= dtype->size) {
            add_value(reduction, dtype->read(content.at));
            content.at += dtype->size;
            continue;
        }
        reduction->split_element[reduction->split_size++] = *content.at++;
        if (reduction->split_size == dtype->size) {
            add_value(reduction, dtype->read(reduction->split_element));
            reduction->split_size = 0;
        }
    }
}

static void set_range(DebugEvent *event, double min, double max, double mean)
{
    if (min > max)
        return;
    event->has_min_case = PODPROF__DEBUG_EVENT__HAS_MIN_MIN;
    event->has_max_case = PODPROF__DEBUG_EVENT__HAS_MAX_MAX;
    event->has_mean_case = PODPROF__DEBUG_EVENT__HAS_MEAN_MEAN;
    event->min = min;
    event->max = max;
    event->mean = mean;
}

/* Both debug ops send whole numbers that a double holds exactly. */
static bool to_count(double value, int64_t *count)
{
    if (!(value >= 0 && value <= 0x1p53))
        return false;
    *count = (int64_t)value;
    return true;
}

static bool read_numeric_summary(const Reduction *reduction, Arena *arena, DebugEvent *event)
{
    enum { COUNT = 1, NANS, MINUS_INF, PLUS_INF = 7, LEAST, MOST, MEAN, DTYPE = 12, RANK, SHAPE };
    const double *at = reduction->leading;
    int64_t dtype, rank;
    if (reduction->seen < SHAPE || !to_count(at[RANK], &rank) || rank > DEBUG_MAX_RANK ||
        reduction->seen != SHAPE + rank || !to_count(at[DTYPE], &dtype) ||
        !to_count(at[COUNT], &event->count) || !to_count(at[NANS], &event->nan_count) ||
        !to_count(at[MINUS_INF] + at[PLUS_INF], &event->inf_count))
        return false;
    event->dtype = dtype_name(arena, dtype);
    event->n_shape = rank;
    event->shape = arena_array(arena, int64_t, rank);
    for (int64_t i = 0; i < rank; i++) {
        if (!to_count(at[SHAPE + i], &event->shape[i]))
            return false;
    }
    set_range(event, at[LEAST], at[MOST], at[MEAN]);
    return true;
}

bool reduction_finish(const Reduction *reduction, Arena *arena, DebugEvent *event)
{
    const TensorType *type = &reduction->type;
    /* A variable that is not initialized has a shape and no content. */
    if (reduction->split_size || (reduction->seen && reduction->seen != type->count))
        return false;
    if (g_str_equal(event->debug_op, "DebugNanCount"))
        return reduction->seen == 1 && to_count(reduction->leading[0], &event->nan_count);
    if (g_str_equal(event->debug_op, "DebugNumericSummary"))
        return read_numeric_summary(reduction, arena, event);

    event->dtype = dtype_name(arena, type->dtype);
    event->n_shape = type->rank;
    event->shape = arena_copy(arena, type->shape, type->rank * sizeof *type->shape);
    event->count = type->count;
    event->nan_count = reduction->nans;
    event->inf_count = reduction->infinities;
    int64_t finite = reduction->seen - reduction->nans - reduction->infinities;
    set_range(event, reduction->min, reduction->max, reduction->sum / MAX(finite, 1));
    if (reduction->seen <= DEBUG_MAX_VALUES) {
        event->n_values = reduction->seen;
        event->values = arena_copy(arena, reduction->leading, reduction->seen * sizeof(double));
    }
    return true;
}
