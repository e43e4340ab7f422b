#include "runtime/server/peer.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/prctl.h>

static Channel client;
static volatile sig_atomic_t terminated;

static void terminate(G_GNUC_UNUSED int signal_number) {
    terminated = 1;
}

/* The client sends nothing during a request, so anything to read is the end of its stream. */
gboolean peer_is_gone(void) {
    return terminated || poll(&(struct pollfd){client.input, POLLIN, 0}, 1, 0) > 0;
}

static gboolean wait_for_client(int fd, short events, G_GNUC_UNUSED void *data) {
    while (!terminated)
        if (poll(&(struct pollfd){fd, events, 0}, 1, 1000) > 0)
            return TRUE;
    return FALSE;
}

void peer_notice(const char *line, gboolean printed) {
    g_autoptr(Message) notice =
        message_new(json_pack("{so sb}", "notice", text_to_json(line), "printed", printed));
    channel_send(&client, notice);
}

const Channel *peer_connect(void) {
    client = (Channel){fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3),
                       fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), wait_for_client, NULL};
    g_unix_set_fd_nonblocking(client.input, TRUE, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setsid();
    prctl(PR_SET_NAME, "tune-worker");
    signal(SIGPIPE, SIG_IGN);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = terminate}, NULL);
    return &client;
}
