/* `tune worker`: the other end of runtime/client/worker.h, which users never start themselves. */
#include "runtime/server/server.h"
#include "tuner/terminal/cli.h"

#include <unistd.h>

static gboolean run(G_GNUC_UNUSED const Command *command, int argc, G_GNUC_UNUSED char **argv,
                    GError **error) {
    if (argc > 1 || isatty(STDIN_FILENO))
        return cli_usage_error(error, "tune starts its workers itself; see --host and --worker");
    server_main();
    return TRUE;
}

const Command command_worker = {"worker", "", NULL, run};
