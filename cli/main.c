#include <locale.h>
#include <stdio.h>

#include "cli/commands/commands.h"
#include "common/log.h"

#define COMMAND_ADDRESS(name) &name##_command,
static const Command *const commands[] = {COMMANDS(COMMAND_ADDRESS)};

static void print_usage(FILE *stream)
{
    fputs("podprof finds what slows a training job that runs on many hosts.\n\n"
          "Usage: podprof COMMAND [OPTION]...\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs(
        "\n`podprof COMMAND --help` gives the options and an example. Start with `podprof demo`.\n",
        stream);
}

static ExitCode run(const Command *command, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    ExitCode code = command->run(command, argc, argv, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        fail_errno(&error, "cannot write to standard output");
    if (!error)
        return code;
    log_error("%s", error->message);
    if (!g_error_matches(error, PODPROF_ERROR, ERROR_USAGE))
        return EXIT_FAILED;
    log_info("see `podprof %s --help`", command->name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* Numbers keep the C locale's format; only the character set follows the user's. */
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")) {
        print_usage(stdout);
        return EXIT_COMPLETE;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("podprof " PODPROF_VERSION);
        return EXIT_COMPLETE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(argv[1], commands[i]->name))
            return run(commands[i], argc - 1, argv + 1);
    }
    log_error("there is no command '%s'; `podprof --help` lists them", argv[1]);
    return EXIT_USAGE;
}
