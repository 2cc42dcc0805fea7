#include "tests/support/testing.h"
#include "worker/targets/list.h"

static char *parse(const char *argument)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    WorkerConfig config = {0};
    if (!target_list_parse(arena, (const char *[]){argument, NULL}, &config, &error))
        return g_strdup(error->message);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < config.target_count; i++)
        g_string_append_printf(text, "<%s %s>", config.targets[i].label, config.targets[i].address);
    return g_string_free(text, FALSE);
}

TEST(labels_ranges_and_mistakes)
{
    static const char *const cases[][2] = {
        {"my-host:9012", "<9012 my-host:9012>"},
        {"a=h:1,b=[::1]:2", "<a h:1><b [::1]:2>"},
        {"h:9000-9001", "<9000 h:9000><9001 h:9001>"},
        {"gpu=h:9000-9001", "<gpu0 h:9000><gpu1 h:9001>"},
        {"h", "is not a target"},
        {"h:0", "is not a target"},
        {"h:2-1", "is not a target"},
        {"h:1-65", "at most 64"},
        {"a=h:1 b=h:1", "given twice"},
        {"g:1 h:1", "both labelled 1"},
        {"../x=h:1", "cannot be a target label"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *outcome = parse(cases[i][0]);
        assert_contains(outcome, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(labels_ranges_and_mistakes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
