/* The subcommands, in the order that --help lists them. NAME.c here defines NAME_command. */
#pragma once

#include "cli/support/command.h"

/* clang-format off */
#define COMMANDS(X) \
    X(run) \
    X(top) \
    X(stacks) \
    X(incidents) \
    X(demo) \
    X(collector) \
    X(worker) \
    X(hosts) \
    X(capture) \
    X(fetch) \
    X(runs) \
    X(rm) \
    X(monitor) \
    X(keys) \
    X(summarize) \
    X(merge) \
    X(view) \
    X(tool) \
    X(diff) \
    X(debug)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const Command name##_command;
COMMANDS(DECLARE_COMMAND)
