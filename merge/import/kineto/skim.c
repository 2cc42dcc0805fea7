#include "merge/import/kineto/skim.h"

#include <string.h>

static bool is_flow(const uint8_t *at, const uint8_t *end)
{
    static const char phase[] = "\"ph\": \"";
    while (at < end && (*at == ' ' || *at == '\n'))
        at++;
    return (size_t)(end - at) > sizeof phase && memcmp(at, phase, strlen(phase)) == 0 &&
           (at[strlen(phase)] == 's' || at[strlen(phase)] == 'f');
}

Skippable skim_find(const uint8_t *at, const uint8_t *end)
{
    static const char args[] = "\"args\": ";
    for (const uint8_t *brace = at; (brace = memchr(brace, '{', end - brace)); brace++) {
        if ((size_t)(brace - at) >= strlen(args) &&
            memcmp(brace - strlen(args), args, strlen(args)) == 0)
            return (Skippable){brace + 1};
        if (is_flow(brace + 1, end))
            return (Skippable){brace + 1, true};
    }
    return (Skippable){0};
}

/* A brace that begins a line is in no string. The search is for a rare letter of "finished". */
const uint8_t *skim_over(Skippable object, const uint8_t *end)
{
    static const char unfinished[] = "\"finished\"";
    const uint8_t *brace = memchr(object.start, '}', end - object.start), *before = brace;
    if (!brace || memchr(object.start, '{', brace - object.start))
        return object.start;
    while (before > object.start && before[-1] == ' ')
        before--;
    if (before[-1] != '\n')
        return object.start;
    for (const uint8_t *at = object.start; !object.is_flow && (at = memchr(at, 'h', before - at));
         at++) {
        const uint8_t *key = at - strlen("\"finis");
        if (key >= object.start && (size_t)(before - key) > strlen(unfinished) &&
            memcmp(key, unfinished, strlen(unfinished)) == 0)
            return object.start;
    }
    return brace;
}
