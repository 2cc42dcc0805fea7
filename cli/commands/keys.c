#include "net/zmq/keys.h"
#include "cli/commands/commands.h"
#include "common/log.h"

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    if (!command_parse(self, NULL, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused(error, "name one directory for the keys");
    if (!keys_generate(argv[1], NULL, error))
        return EXIT_FAILED;
    log_info("wrote collector.key, worker.key and operator.key in %s", argv[1]);
    return EXIT_COMPLETE;
}

const Command keys_command = {
    .name = "keys",
    .arguments = "DIR",
    .summary = "Make the keys that encrypt and guard a collector's port",
    .details = "Give collector.key to the collector, worker.key to every worker, and operator.key\n"
               "to those who may capture and list runs. Only the owner can read the files.",
    .example = "podprof keys ~/.podprof && podprof collector --logdir logs --listen '*:7420' "
               "--key ~/.podprof",
    .run = run,
};
