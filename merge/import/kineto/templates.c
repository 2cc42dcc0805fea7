#include "merge/import/kineto/templates.h"

#include <xxhash.h>

#include "merge/import/kineto/numbers.h"

enum { MAX_EVENT_BYTES = 16 << 10, MAX_VARIANTS = 16, MAX_TOTAL_BYTES = 8 << 20 };

struct Template {
    Template *next;
    Fields fields;
    size_t size, slot_count;
    NumberSlot slots[]; /* and then the text */
};

static const uint8_t *text_of(const Template *template)
{
    return (const uint8_t *)(template->slots + template->slot_count);
}

/* The phase, the category and the name come before the key "pid", or a flow's "id". */
static uint64_t key_of(const uint8_t *text, const uint8_t *end)
{
    enum { MAX_QUOTES = 20 };
    end = text + MIN(end - text, MAX_EVENT_BYTES);
    const uint8_t *quote = text;
    for (int i = 0; i < MAX_QUOTES && (quote = memchr(quote, '"', end - quote)); i++, quote++) {
        if (quote - text >= 2 && quote[-1] == 'd' && quote[-2] == 'i')
            return XXH3_64bits(text, quote - text);
    }
    return 0;
}

static size_t bytes_of(size_t size, size_t slot_count)
{
    return sizeof(Template) + slot_count * sizeof(NumberSlot) + size;
}

static void free_chain(Templates *templates, Template **link)
{
    while (*link) {
        Template *template = *link;
        *link = template->next;
        templates->bytes -= bytes_of(template->size, template->slot_count);
        g_free(template);
    }
}

void templates_clear(Templates *templates)
{
    VEC_EACH(chain, &templates->variants)
        free_chain(templates, chain);
    VEC_FREE(&templates->variants);
    index_clear(&templates->positions);
}

void templates_add(Templates *templates, const uint8_t *text, size_t size, const NumberSlot *slots,
                   size_t slot_count, const Fields *fields)
{
    if (size > MAX_EVENT_BYTES || !slot_count)
        return;
    if (templates->bytes > MAX_TOTAL_BYTES)
        templates_clear(templates);
    uint32_t position =
        index_add(&templates->positions, key_of(text, text + size), 0, templates->variants.count);
    if (position == templates->variants.count)
        VEC_PUSH(&templates->variants, NULL);
    Template **link = &templates->variants.at[position],
             *template = g_malloc(bytes_of(size, slot_count));
    *template = (Template){*link, *fields, size, slot_count};
    memcpy(mempcpy(template->slots, slots, slot_count * sizeof *slots), text, size);
    templates->bytes += bytes_of(size, slot_count);
    *link = template;
    for (int kept = 0; *link && kept < MAX_VARIANTS; kept++)
        link = &(*link)->next;
    free_chain(templates, link);
}

static inline const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *start = at;
    while (at < end && is_digit(*at))
        at++;
    return at == start ? NULL : at;
}

/* NULL unless it is a plain decimal number. */
static inline const uint8_t *skip_number(const uint8_t *at, const uint8_t *end)
{
    at = skip_digits(at + (at < end && *at == '-'), end);
    return at && at < end && *at == '.' ? skip_digits(at + 1, end) : at;
}

static inline const uint8_t *skip_same(const uint8_t *at, const uint8_t *end, const uint8_t *known,
                                       size_t size)
{
    return (size_t)(end - at) >= size && memcmp(at, known, size) == 0 ? at + size : NULL;
}

static const uint8_t *match(const Template *template, const uint8_t *at, const uint8_t *end,
                            Fields *fields)
{
    const uint8_t *known = text_of(template);
    size_t done = 0;
    *fields = template->fields;
    for (const NumberSlot *slot = template->slots; slot < template->slots + template->slot_count;
         slot++) {
        const uint8_t *number = skip_same(at, end, known + done, slot->start - done);
        if (!number || !(at = skip_number(number, end)))
            return NULL;
        fields_take_number(fields, slot->field, slot->item, (const char *)number, at - number);
        done = slot->end;
    }
    return skip_same(at, end, known + done, template->size - done);
}

const uint8_t *templates_match(Templates *templates, const uint8_t *text, const uint8_t *end,
                               Fields *fields)
{
    uint32_t position = index_find(&templates->positions, key_of(text, end), 0);
    if (position == INDEX_NONE)
        return NULL;
    Template **first = &templates->variants.at[position];
    for (Template **link = first, *template; (template = *link); link = &template->next) {
        const uint8_t *after = match(template, text, end, fields);
        if (!after)
            continue;
        *link = template->next;
        template->next = *first;
        *first = template;
        return after;
    }
    return NULL;
}
