#include "tuner/terminal/progress.h"

#include <errno.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20, MAX_LOG_BYTES = 8 << 20, MAX_LINE_BYTES = 2000 };

struct Progress {
    gboolean terminal;
    gboolean bar_showing;
    gint64 started, next_show;
    char *log_path;
    FILE *log;
};

Progress *progress_new(void) {
    Progress *progress = g_new0(Progress, 1);
    progress->terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    progress->started = g_get_monotonic_time();
    progress->next_show = progress->started + (progress->terminal ? 0 : 5 * G_USEC_PER_SEC);
    return progress;
}

void progress_free(Progress *progress) {
    progress_hide(progress);
    if (progress->log)
        fclose(progress->log);
    g_free(progress->log_path);
    g_free(progress);
}

static void open_log(Progress *progress) {
    GStatBuf status;
    if (progress->log)
        fclose(progress->log);
    if (g_stat(progress->log_path, &status) == 0 && status.st_size >= MAX_LOG_BYTES) {
        g_autofree char *old = g_strconcat(progress->log_path, ".old", NULL);
        g_rename(progress->log_path, old);
    }
    progress->log = fopen(progress->log_path, "ae");
}

gboolean progress_open_log(Progress *progress, const char *path, GError **error) {
    progress->log_path = g_strdup(path);
    open_log(progress);
    const int cause = errno;
    if (!progress->log)
        g_set_error(error, G_IO_ERROR, g_io_error_from_errno(cause), "cannot write the log %s: %s",
                    path, g_strerror(cause));
    return progress->log != NULL;
}

/* Drivers and compilers write some of these lines, and must not steer the terminal. */
static char *printable(const char *text) {
    char *line = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_LINE_BYTES));
    for (char *at = line; *at; at++)
        if (g_ascii_iscntrl(*at) && *at != '\n')
            *at = ' ';
    return g_strchomp(line);
}

/* Returns the line as it is written. */
G_GNUC_PRINTF(2, 0)
static char *append_to_log(Progress *progress, const char *format, va_list values) {
    g_autofree char *text = g_strdup_vprintf(format, values);
    char *line = printable(text);
    if (!progress->log)
        return line;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%F %T");
    fprintf(progress->log, "%s %s\n", stamp, line);
    fflush(progress->log);
    if (ftell(progress->log) >= MAX_LOG_BYTES)
        open_log(progress);
    return line;
}

void progress_say(Progress *progress, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *line = append_to_log(progress, format, values);
    va_end(values);
    if (progress->bar_showing)
        progress->next_show = 0;
    progress_hide(progress);
    fprintf(stderr, "%s\n", line);
}

void progress_log(Progress *progress, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_free(append_to_log(progress, format, values));
    va_end(values);
}

gboolean progress_due(const Progress *progress) {
    return g_get_monotonic_time() >= progress->next_show;
}

static void draw_bar(Progress *progress, double fraction, const char *status) {
    /* A job in the background leaves the terminal to the shell. */
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground >= 0 && foreground != getpgrp())
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    char bar[BAR_WIDTH + 1] = {0};
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        bar[cell] = cell < (int)(fraction * BAR_WIDTH) ? '#' : '-';
    g_autofree char *line = g_strdup_printf("[%s] %s", bar, status);
    const long columns = size.ws_col ? size.ws_col - 1 : 79;
    *g_utf8_offset_to_pointer(line, MIN(columns, g_utf8_strlen(line, -1))) = '\0';
    fprintf(stderr, "\r%s\033[K", line);
    progress->bar_showing = TRUE;
}

void progress_show(Progress *progress, double fraction, const char *status) {
    const gint64 now = g_get_monotonic_time();
    g_autofree char *line = printable(status);
    fraction = CLAMP(fraction, 0, 1);
    if (progress->terminal) {
        /* Seldom, since the terminal takes processor time from the measurement. */
        progress->next_show = now + G_USEC_PER_SEC / 2;
        draw_bar(progress, fraction, line);
        return;
    }
    const gint64 pause = (now - progress->started) / 10;
    progress->next_show = now + CLAMP(pause, 5 * G_USEC_PER_SEC, 300 * G_USEC_PER_SEC);
    fprintf(stderr, "%3d%% %s\n", (int)(100 * fraction), line);
}

void progress_hide(Progress *progress) {
    if (progress->bar_showing)
        fputs("\r\033[K", stderr);
    progress->bar_showing = FALSE;
}
