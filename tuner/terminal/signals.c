#include "tuner/terminal/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t received;

static void note_signal(int number) {
    received = number;
}

void signals_catch(void) {
    /* Otherwise the next file opened would take the place of a closed stream. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);

    const struct sigaction once = {.sa_handler = note_signal,
                                   .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    /* A file size limit is then a failed write, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
}

gboolean signals_stop_asked(void) {
    return received != 0;
}

void signals_obey(void) {
    if (received) {
        fflush(NULL);
        raise(received);
    }
}
