#include "merge/dialect/dialect.h"

#define DIALECT_ADDRESS(name) &name##_dialect,
static const Dialect *const dialects[] = {DIALECTS(DIALECT_ADDRESS)};

const Dialect *dialects_find_by_activity_stat(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        if (dialects[i]->activity_stat && g_str_equal(name, dialects[i]->activity_stat))
            return dialects[i];
    }
    return NULL;
}

OpName dialects_parse_op(Arena *arena, char *text)
{
    OpName op;
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        if (dialects[i]->parse_op && dialects[i]->parse_op(arena, text, &op))
            return op;
    }
    return (OpName){OP_NONE, text, ""};
}

const NameRule *name_rule_find(const NameRule *rules, const char *name)
{
    for (const NameRule *rule = rules; rule && rule->text; rule++) {
        if (name[0] == rule->text[0] &&
            (rule->match == MATCH_WHOLE ? g_str_equal(name, rule->text)
                                        : g_str_has_prefix(name, rule->text)))
            return rule;
    }
    return NULL;
}

EventMeaning dialects_meaning(const char *name, const OpName *op)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        const NameRule *rule = name_rule_find(dialects[i]->rules, name);
        if (rule)
            return rule->meaning;
    }
    EventMeaning meaning = MEANING_PLAIN;
    for (size_t i = 0; i < G_N_ELEMENTS(dialects) && meaning == MEANING_PLAIN; i++) {
        if (dialects[i]->infer_meaning)
            meaning = dialects[i]->infer_meaning(name, op);
    }
    return meaning;
}

bool dialects_is_collective_kernel(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        if (dialects[i]->is_collective_kernel && dialects[i]->is_collective_kernel(name))
            return true;
    }
    return false;
}

bool dialects_is_input_thread(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        const char *prefix = dialects[i]->input_thread_prefix;
        if (prefix && g_str_has_prefix(name, prefix))
            return true;
    }
    return false;
}

bool dialects_is_loader_stat(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
        if (g_strcmp0(name, dialects[i]->loader_stat) == 0)
            return true;
    }
    return false;
}
