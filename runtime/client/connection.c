#include "runtime/client/connection.h"

#include "runtime/server/records.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    POLL_MS = 100,
    GREETING_SECONDS = 180, /* time to type a passphrase */
    MAX_BEFORE_GREETING = 65536,
    MAX_LINE = 4096,
    MAX_LINES_HEARD = 2000,
    MAX_RESENDS = 3
};

struct Connection {
    WorkerOptions options;
    GPid pid; /* 0 while there is no worker */
    Channel channel;
    int errors;        /* the stderr of the worker and of ssh */
    GString *partial;  /* its unfinished line */
    GString *startup;  /* all of it until the greeting, then NULL */
    GHashTable *heard; /* its lines, since drivers repeat theirs in every process */
    gint64 deadline;
    gboolean cancelled;
    unsigned generation;
    Machine machine;
};

static void hear_line(Connection *connection, const char *line) {
    if (*line && g_hash_table_size(connection->heard) < MAX_LINES_HEARD &&
        g_hash_table_add(connection->heard, g_strdup(line))) {
        g_autofree char *valid = g_utf8_make_valid(line, -1);
        options_notice(&connection->options, "worker: %s", valid);
    }
}

static void read_errors(Connection *connection) {
    char bytes[MAX_LINE];
    ssize_t count = -1;
    while (connection->errors >= 0 && (count = read(connection->errors, bytes, sizeof bytes)) > 0)
        for (ssize_t i = 0; i < count; i++) {
            GString *text = connection->startup ? connection->startup : connection->partial;
            if (text->len < MAX_LINE && (bytes[i] == '\n' || !g_ascii_iscntrl(bytes[i])))
                g_string_append_c(text, bytes[i]);
            if (bytes[i] == '\n' && !connection->startup) {
                hear_line(connection, g_strchomp(text->str));
                g_string_truncate(text, 0);
            }
        }
    if (count == 0) {
        close(connection->errors);
        connection->errors = -1;
    }
}

static gboolean wait_for(int fd, short events, void *data) {
    Connection *connection = data;
    const WorkerOptions *options = &connection->options;
    while (g_get_monotonic_time() < connection->deadline) {
        struct pollfd watched[] = {{fd, events, 0}, {connection->errors, POLLIN, 0}};
        poll(watched, G_N_ELEMENTS(watched), POLL_MS);
        if (watched[1].revents)
            read_errors(connection);
        if (watched[0].revents)
            return TRUE;
        if (options->waiting && !options->waiting(options->data)) {
            connection->cancelled = TRUE;
            break;
        }
    }
    return FALSE;
}

/* A worker that reads the end of its input cleans up and leaves. */
static void hang_up(Connection *connection) {
    if (!connection->pid)
        return;
    close(connection->channel.input);
    const gint64 start = g_get_monotonic_time();
    while (waitpid(connection->pid, NULL, WNOHANG) == 0) {
        const gint64 waited = g_get_monotonic_time() - start;
        if (waited > 3 * G_USEC_PER_SEC)
            kill(connection->pid, SIGKILL);
        g_usleep(CLAMP(waited / 4, 200, 50000));
    }
    read_errors(connection);
    if (connection->errors >= 0)
        close(connection->errors);
    connection->pid = 0;
    connection->generation++;
}

/* The terminal's signals are for the parent to act on. The child stays in its process group, so
 * that ssh can ask for a passphrase. */
static void shield_child(G_GNUC_UNUSED void *data) {
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static gboolean spawn(Connection *connection, GError **error) {
    g_auto(GStrv) argv = launch_command(&connection->options, connection->generation == 0, error);
    if (!argv)
        return FALSE;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return worker_fail(error, WORKER_ERROR_SETUP, "cannot start a worker: %s",
                           g_strerror(errno));
    g_autoptr(GError) cause = NULL;
    const gboolean started = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
        shield_child, NULL, ends[1], ends[1], -1, NULL, NULL, 0, &connection->pid, NULL, NULL,
        &connection->errors, &cause);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return worker_fail(error, WORKER_ERROR_SETUP, "cannot start a worker: %s", cause->message);
    }
    g_unix_set_fd_nonblocking(ends[0], TRUE, NULL);
    g_unix_set_fd_nonblocking(connection->errors, TRUE, NULL);
    connection->channel = (Channel){ends[0], ends[0], wait_for, connection};
    return TRUE;
}

/* The version that the worker greets with, or NULL. */
static char *read_greeting(Connection *connection) {
    g_autoptr(GString) line = g_string_new(NULL);
    char letter;
    for (int i = 0; i < MAX_BEFORE_GREETING && channel_read(&connection->channel, &letter, 1);
         i++) {
        const char *greeting = letter == '\n' ? strstr(line->str, PROTOCOL_GREETING) : NULL;
        if (greeting)
            return g_strdup(greeting + strlen(PROTOCOL_GREETING));
        if (letter == '\n')
            g_string_truncate(line, 0);
        else if (g_ascii_isprint(letter))
            g_string_append_c(line, letter);
    }
    return NULL;
}

static const char *place(const Connection *connection) {
    return connection->options.host ? connection->options.host : "this machine";
}

/* A worker that never answers is WORKER_ERROR_LOST: it may yet do so. */
static gboolean open_once(Connection *connection, GError **error) {
    if (!spawn(connection, error))
        return FALSE;
    g_autoptr(GString) said = connection->startup = g_string_new(NULL);
    connection->cancelled = FALSE;
    connection->deadline = g_get_monotonic_time() + GREETING_SECONDS * G_USEC_PER_SEC;
    g_autofree char *version = read_greeting(connection);
    const gboolean matches = g_strcmp0(version, protocol_version()) == 0;
    g_autoptr(Message) hello = matches ? channel_receive(&connection->channel) : NULL;
    const gboolean ready = hello && message_check(hello, error);
    if (!ready)
        hang_up(connection);
    connection->startup = NULL;
    connection->deadline = G_MAXINT64;
    if (ready)
        connection->machine = machine_from_json(hello->body);
    if (hello)
        return ready;
    if (connection->cancelled)
        return worker_fail(error, WORKER_ERROR_CANCELLED, "cancelled");
    if (version && !matches)
        return worker_fail(error, WORKER_ERROR_SETUP,
                           "the worker on %s is tune %s, but this is tune %s; install the same "
                           "version on both",
                           place(connection), version, protocol_version());
    g_autofree char *words = g_strstrip(g_utf8_make_valid(said->str, -1));
    return worker_fail(
        error, WORKER_ERROR_LOST, "cannot start a worker on %s: %s%s", place(connection),
        *words ? words : "it did not answer",
        strstr(words, "not found") ? "\nInstall tune there, or give its path with --worker." : "");
}

static gboolean reopen(Connection *connection, GError **error) {
    Backoff backoff = {&connection->options, g_get_monotonic_time(), 0};
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (open_once(connection, &cause)) {
            options_notice(&connection->options, "connected to a new worker on %s",
                           place(connection));
            return TRUE;
        }
        if (!g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_LOST) || !connection->options.host ||
            backoff_exhausted(&backoff)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return FALSE;
        }
        options_notice(&connection->options, "%s; trying again", cause->message);
        if (!backoff_wait(&backoff, error))
            return FALSE;
    }
}

Connection *connection_new(const WorkerOptions *options, gboolean local, GError **error) {
    Connection *connection = g_new0(Connection, 1);
    connection->options = *options;
    if (local) {
        connection->options.host = NULL;
        connection->options.command = "/proc/self/exe";
    }
    connection->partial = g_string_new(NULL);
    connection->heard = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (open_once(connection, error))
        return connection;
    /* Only a worker that has answered once is worth waiting for. */
    if (error && g_error_matches(*error, WORKER_ERROR, WORKER_ERROR_LOST))
        (*error)->code = WORKER_ERROR_SETUP;
    connection_free(connection);
    return NULL;
}

void connection_free(Connection *connection) {
    connection->options.notice = NULL;
    hang_up(connection);
    g_string_free(connection->partial, TRUE);
    g_hash_table_unref(connection->heard);
    g_free(connection);
}

const Machine *connection_machine(const Connection *connection) {
    return &connection->machine;
}

unsigned connection_generation(const Connection *connection) {
    return connection->generation;
}

static void report_loss(const Connection *connection) {
    options_notice(&connection->options, "lost the worker on %s", place(connection));
}

/* An idle worker sends nothing, so anything to read is the end of its stream. */
void connection_check(Connection *connection) {
    if (connection->pid && poll(&(struct pollfd){connection->channel.input, POLLIN, 0}, 1, 0) > 0) {
        hang_up(connection);
        report_loss(connection);
    }
}

static Message *exchange(Connection *connection, const Message *request) {
    if (!channel_send(&connection->channel, request))
        return NULL;
    for (;;) {
        Message *reply = channel_receive(&connection->channel);
        if (!reply || !json_object_get(reply->body, "notice"))
            return reply;
        if (member_flag(reply->body, "printed"))
            hear_line(connection, member_text(reply->body, "notice"));
        else
            options_notice(&connection->options, "%s", member_text(reply->body, "notice"));
        message_free(reply);
    }
}

Message *connection_call(Connection *connection, const Message *request, gboolean *dropped,
                         GError **error) {
    for (int resends = 0; resends <= MAX_RESENDS; resends++) {
        if (!connection->pid && !reopen(connection, error))
            return NULL;
        g_autoptr(Message) reply = exchange(connection, request);
        if (reply)
            return message_check(reply, error) ? g_steal_pointer(&reply) : NULL;
        hang_up(connection);
        if (connection->cancelled) {
            worker_fail(error, WORKER_ERROR_CANCELLED, "cancelled");
            return NULL;
        }
        report_loss(connection);
        if (dropped) {
            *dropped = TRUE;
            return NULL;
        }
    }
    worker_fail(error, WORKER_ERROR_LOST, "the worker on %s keeps being lost", place(connection));
    return NULL;
}
