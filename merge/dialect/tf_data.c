/* TensorFlow's input pipelines, which also feed jobs of other frameworks. */
#include "merge/dialect/tf_data.h"

#include "merge/dialect/dialect.h"

static const NameRule rules[] = {
    {"IteratorGetNext", MEANING_INPUT_WAIT},
    {"InstantiatedCapturedFunction::Run", MEANING_DATA_FUNCTION},
    {0},
};

static EventMeaning infer_meaning(const char *name, const OpName *op)
{
    static const char *const buffering[] = {"Prefetch",    "ParallelInterleave", "ParallelMap",
                                            "MapAndBatch", "ParseExample",       "ParallelBatch"};
    if (op->kind != OP_NONE)
        return op->kind == OP_DATASET ? MEANING_ITERATOR : MEANING_PLAIN;
    for (size_t i = 0; i < G_N_ELEMENTS(buffering); i++) {
        if (name[0] != buffering[i][0] || !g_str_has_prefix(name, buffering[i]))
            continue;
        if (g_str_equal(name + strlen(buffering[i]), "Produce"))
            return MEANING_BUFFER_PRODUCE;
        if (g_str_equal(name + strlen(buffering[i]), "Consume"))
            return MEANING_BUFFER_CONSUME;
    }
    return MEANING_PLAIN;
}

static bool parse_op(G_GNUC_UNUSED Arena *arena, char *text, OpName *op)
{
    if (text[0] != 'I' || !g_str_has_prefix(text, "Iterator:"))
        return false;
    *op = (OpName){OP_DATASET, text, "Dataset"};
    return true;
}

IteratorPlace tf_data_iterator_place(const OpName *op)
{
    if (op->kind != OP_DATASET)
        return ITERATOR_INNER;
    if (g_str_equal(op->name, "Iterator::Prefetch::Generator"))
        return ITERATOR_DEVICE_SOURCE;
    return g_str_has_prefix(op->name, "Iterator::") &&
                   !strstr(op->name + strlen("Iterator::"), "::")
               ? ITERATOR_ROOT
               : ITERATOR_INNER;
}

bool tf_data_iterator_reads_files(const char *iterator)
{
    static const char *const readers[] = {
        "TFRecord", "TextLine", "FixedLengthRecord", "SSTable", "RecordIO", "ArrayRecord", NULL};
    const char *last_colon = strrchr(iterator, ':');
    return last_colon && g_strv_contains(readers, last_colon + 1);
}

bool tf_data_iterator_runs_ahead(const char *iterator)
{
    static const char *const stages[] = {"::MemoryReader", "::MemoryWriter",
                                         "::Interleave",   "::Prefetch",
                                         "::ParallelMap",  "::ParallelInterleave"};
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++)
        if (strstr(iterator, stages[i]))
            return true;
    return false;
}

bool tf_data_iterator_only_waits(const char *iterator)
{
    return g_str_has_suffix(iterator, "::Prefetch");
}

bool tf_data_stage_is_async(const char *stage)
{
    static const char *const prefixes[] = {
        "Prefetch",    "Parallel",     "LegacyParallelInterleave",
        "MapAndBatch", "ParseExample", "DataService"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(stage, prefixes[i]))
            return true;
    }
    return false;
}

const Dialect tf_data_dialect = {
    .rules = rules,
    .infer_meaning = infer_meaning,
    .parse_op = parse_op,
    .input_thread_prefix = "tf_data",
};
