/* What the subcommands share: their table, the common options and the kinds of failure. */
#ifndef TUNER_TERMINAL_CLI_H
#define TUNER_TERMINAL_CLI_H

#include <glib.h>

typedef struct Command {
    const char *name;
    const char *arguments; /* for the usage line, such as "[OP...]" */
    const char *summary;   /* NULL hides the command from the help */
    /* argv[0] is the program. FALSE with *error set exits 1, or 2 for a G_OPTION_ERROR. */
    gboolean (*run)(const struct Command *command, int argc, char **argv, GError **error);
} Command;

/* tuner/commands/NAME.c defines `const Command command_NAME`; the build lists them here. */
extern const Command *const cli_commands[];

enum { CLI_MAX_THREADS = 1024 };

typedef enum { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV } OutputFormat;

/* The groups of common options that a command takes. */
typedef enum { CLI_DB = 1, CLI_FORMAT = 2, CLI_TEMPLATES = 4 } CliGroups;

typedef struct {
    char *db;             /* --db, else $TUNE_DB, else results/tune.db */
    gboolean db_is_given; /* by --db */
    OutputFormat format;
    char **templates; /* --templates DIR..., or NULL */
    char **arguments; /* what is left after the options; never NULL */
    int argument_count;
} CliOptions;

void cli_options_clear(CliOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliOptions, cli_options_clear)

/* Parses the command's own `entries` (or NULL) and the common `groups` into zeroed `options`. */
gboolean cli_parse(const Command *command, int argc, char **argv, const GOptionEntry *entries,
                   CliGroups groups, CliOptions *options, GError **error);

/* Parses --seed. Without `text` the seed is new each time. */
gboolean cli_seed(const char *text, guint64 *seed, GError **error);

/* Parses an option that is a whole number from 1 to `most`. Without `text` the count is 0. */
gboolean cli_count(const char *option, const char *text, int most, int *count, GError **error);

/* The command line, as a user could paste it. Call it before cli_parse, which changes argv. */
char *cli_command_line(int argc, char **argv);

/* Add to a command line that a user can paste, with quotes if need be. A NULL value adds nothing.
 */
void cli_append_word(GString *line, const char *word);
void cli_append_option(GString *line, const char *option, const char *value);

/* Adds those of `options` that another command line has, with their values. It may be NULL. */
void cli_copy_options(GString *line, const char *other, const char *const *options);

/* Set *error to wrong usage (exit 2) or to a failure (exit 1), and return FALSE. */
gboolean cli_usage_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean cli_failure(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
