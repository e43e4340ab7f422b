/* The options that say where and how a worker runs, and the command line that they make. */
#include "runtime/client/connection.h"

void worker_options_clear(WorkerOptions *options) {
    g_clear_pointer(&options->host, g_free);
    g_clear_pointer(&options->command, g_free);
    g_clear_pointer(&options->cc, g_free);
}

GOptionEntry *worker_option_entries(WorkerOptions *options, const GOptionEntry *own) {
    const GOptionEntry shared[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &options->host, "Run on this machine, over ssh",
         "[USER@]HOST"},
        {"worker", 0, 0, G_OPTION_ARG_FILENAME, &options->command,
         "How to start tune there, such as 'qemu-aarch64 arm64/tune'", "COMMAND"},
        {"cc", 0, 0, G_OPTION_ARG_FILENAME, &options->cc,
         "The C compiler (default: $CC, else cc); with --host, a cross compiler here", "COMMAND"},
        {"compile-timeout", 0, 0, G_OPTION_ARG_DOUBLE, &options->compile_timeout,
         "The limit for compiling one variant (default: 300)", "SECONDS"},
        {"run-timeout", 0, 0, G_OPTION_ARG_DOUBLE, &options->run_timeout,
         "The limit for one call (default: scaled to the problem)", "SECONDS"},
        {"patience", 0, 0, G_OPTION_ARG_DOUBLE, &options->patience,
         "How long to wait for a lost host or device (default: 900)", "SECONDS"}};
    GArray *entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; own && own->long_name; own++)
        g_array_append_vals(entries, own, 1);
    g_array_append_vals(entries, shared, G_N_ELEMENTS(shared));
    return (GOptionEntry *)g_array_free(entries, FALSE);
}

void options_notice(const WorkerOptions *options, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    if (options->notice)
        options->notice(message, options->data);
}

static const char *setting(const char *given, const char *variable, const char *otherwise) {
    const char *value = given ? given : g_getenv(variable);
    return value && *value ? value : otherwise;
}

static char **split_words(const char *what, const char *command, GError **error) {
    char **words = NULL;
    if (!g_shell_parse_argv(command, NULL, &words, NULL))
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s is not a command line: %s",
                    what, command);
    return words;
}

/* ssh puts host and user names into the shell commands of its configuration, unquoted. */
static gboolean is_destination(const char *host) {
    return g_regex_match_simple("^[\\w\\[:][\\w.@:%+/\\[\\]-]*\\z", host, G_REGEX_RAW, 0) &&
           g_str_is_ascii(host) && !strstr(host, "@-") && !strstr(host, "/-");
}

char **launch_command(const WorkerOptions *options, gboolean may_prompt, GError **error) {
    const char *self = options->host ? "tune" : "/proc/self/exe";
    g_auto(GStrv) tune =
        split_words("--worker", setting(options->command, "TUNE_WORKER", self), error);
    if (!tune)
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (options->host) {
        if (!is_destination(options->host)) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "'%s' is not a host: write [USER@]HOST or ssh://[USER@]HOST:PORT",
                        options->host);
            return NULL;
        }
        g_auto(GStrv) ssh = split_words("TUNE_SSH", setting(NULL, "TUNE_SSH", "ssh"), error);
        if (!ssh)
            return NULL;
        g_strv_builder_addv(builder, (const char **)ssh);
        /* Without these, ssh would wait for ever on a board that lost power. */
        g_strv_builder_add_many(builder, "-T", "-oConnectTimeout=30", "-oServerAliveInterval=10",
                                "-oServerAliveCountMax=6", NULL);
        if (!may_prompt)
            g_strv_builder_add(builder, "-oBatchMode=yes");
        g_strv_builder_add_many(builder, "--", options->host, NULL);
    }
    for (char **word = tune; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        g_strv_builder_add(builder, options->host ? quoted : *word);
    }
    g_strv_builder_add(builder, "worker");
    return g_strv_builder_end(builder);
}
