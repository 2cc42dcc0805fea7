/* What every subcommand shares: its description, option parsing and exit codes. */
#pragma once

#include "common/error.h"

typedef enum {
    EXIT_COMPLETE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3, /* results were written, and some host or file is missing and named */
    EXIT_REGRESSION = 4,
} ExitCode;

typedef struct Command Command;
struct Command {
    const char *name;
    const char *arguments; /* as in the usage line: "PATH... --out DIR" */
    const char *summary;   /* one line */
    const char *details;   /* more for --help; may be NULL */
    const char *example;
    /* argv[0] is the subcommand. If `error` is set, main() prints it, and exits with EXIT_USAGE if
     * it is a usage error. */
    ExitCode (*run)(const Command *self, int argc, char **argv, GError **error);
    bool takes_a_command; /* so the options end at the first operand */
};

/* Parses and removes the options, leaving argv[0] and the operands. Handles --help.
 * Declare text options as G_OPTION_ARG_FILENAME, which keeps their bytes whatever the locale. */
bool command_parse(const Command *command, const GOptionEntry *options, int *argc, char ***argv,
                   GError **error);

/* Sets a usage error and yields its exit code. */
#define command_misused(error, ...) (fail_usage(error, __VA_ARGS__), EXIT_USAGE)
