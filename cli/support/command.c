#include "cli/support/command.h"

bool command_parse(const Command *command, const GOptionEntry *options, int *argc, char ***argv,
                   GError **error)
{
    g_autofree char *program = g_strconcat("podprof ", command->name, NULL);
    g_autofree char *footer = g_strdup_printf("%s%sExample:\n  %s\n", command->details ?: "",
                                              command->details ? "\n\n" : "", command->example);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, footer);
    g_option_context_set_strict_posix(context, command->takes_a_command);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    g_autoptr(GError) problem = NULL;
    return g_option_context_parse(context, argc, argv, &problem) ||
           fail_usage(error, "%s", problem->message);
}
