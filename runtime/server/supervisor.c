/* Starts the runner, holds it to its deadlines and explains its death. */
#include "runtime/machine/folder.h"
#include "runtime/server/records.h"
#include "runtime/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    POLL_MS = 50,
    MAX_PRINTED = 4096,
    /* Drivers leak in ways that do not show from outside, so no runner serves for long. */
    REQUESTS_PER_RUNNER = 500,
    LONGEST_REPRIEVE = 10,
    START_SECONDS = 120,
    REAP_SECONDS = 2
};

struct Supervisor {
    const char *folder;
    char *driver_cache;
    GHashTable *data;
    Watch *watch;
    pid_t pid; /* 0 while there is no runner */
    Channel channel;
    int output;       /* the runner's stdout and stderr */
    GString *printed; /* the start of that, during this request */
    json_t *selection;
    int served, served_since_cleaning;
    gint64 started, asked, longest_request; /* of this runner, in microseconds */
    gboolean timed_out;
    int status;
};

Supervisor *supervisor_new(const char *folder, GHashTable *data) {
    Supervisor *supervisor = g_new0(Supervisor, 1);
    supervisor->folder = folder;
    supervisor->driver_cache = g_build_filename(folder, DRIVER_CACHE, NULL);
    supervisor->data = data;
    supervisor->printed = g_string_new(NULL);
    supervisor->watch =
        mmap(NULL, sizeof(Watch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_assert(supervisor->watch != MAP_FAILED);
    return supervisor;
}

void supervisor_free(Supervisor *supervisor) {
    supervisor_stop(supervisor);
    munmap(supervisor->watch, sizeof(Watch));
    g_string_free(supervisor->printed, TRUE);
    g_free(supervisor->driver_cache);
    g_free(supervisor);
}

void supervisor_share_queue(Supervisor *supervisor, _Atomic size_t *taken) {
    supervisor->watch->taken = taken;
}

static void read_output(Supervisor *supervisor) {
    char bytes[65536];
    const ssize_t count = read(supervisor->output, bytes, sizeof bytes);
    if (count > 0)
        g_string_append_len(supervisor->printed, bytes,
                            MIN(count, MAX_PRINTED - (ssize_t)supervisor->printed->len));
}

/* A runner is always killed, since drivers crash and hang on their way out. One that is stuck in
 * the kernel does not even die, and is left behind. */
void supervisor_stop(Supervisor *supervisor) {
    if (!supervisor->pid)
        return;
    kill(-supervisor->pid, SIGKILL);
    const gint64 deadline = g_get_monotonic_time() + REAP_SECONDS * G_USEC_PER_SEC;
    supervisor->status = SIGKILL;
    for (int status; g_get_monotonic_time() < deadline; g_usleep(200))
        if (waitpid(supervisor->pid, &status, WNOHANG) == supervisor->pid) {
            supervisor->status = status;
            break;
        }
    read_output(supervisor);
    close(supervisor->output);
    close(supervisor->channel.input);
    json_decref(supervisor->selection);
    supervisor->pid = 0;
}

static gboolean wait_for(int fd, short events, void *data) {
    Supervisor *supervisor = data;
    const Watch *watch = supervisor->watch;
    while (!peer_is_gone()) {
        struct pollfd watched[] = {{fd, events, 0}, {supervisor->output, POLLIN, 0}};
        poll(watched, G_N_ELEMENTS(watched), POLL_MS);
        if (watched[1].revents)
            read_output(supervisor);
        if (watched[0].revents)
            return TRUE;
        const double seconds = watch->seconds;
        if ((double)(g_get_monotonic_time() - watch->since) > seconds * G_USEC_PER_SEC) {
            supervisor->timed_out = TRUE;
            break;
        }
    }
    return FALSE;
}

G_NORETURN static void become_runner(const Supervisor *supervisor, pid_t parent, int socket,
                                     int output) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "tune-runner");
    if (getppid() != parent)
        _exit(1);
    /* A service manager signals every process at once, and that is no crash. */
    signal(SIGTERM, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* When memory runs out, the kernel should pick this process. */
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0600,
                             NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(socket, STDERR_FILENO + 1);
    fcntl(STDERR_FILENO + 1, F_SETFD, FD_CLOEXEC);
    closefrom(STDERR_FILENO + 2);
    g_mkdir_with_parents(supervisor->driver_cache, 0700);
    g_setenv("TMPDIR", supervisor->driver_cache, TRUE);
    g_setenv("POCL_CACHE_DIR", supervisor->driver_cache, FALSE);
    runner_main(STDERR_FILENO + 1, supervisor->watch, supervisor->folder, supervisor->data);
}

static gboolean start(Supervisor *supervisor, json_t *selection, GError **error) {
    if (supervisor->served_since_cleaning >= REQUESTS_PER_RUNNER) {
        remove_tree(supervisor->driver_cache);
        supervisor->served_since_cleaning = 0;
    }
    int sockets[2], output[2];
    const pid_t parent = getpid();
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(output, O_CLOEXEC) != 0 || (pid = fork()) < 0)
        return worker_fail(error, WORKER_ERROR_SETUP, "cannot start a process: %s",
                           g_strerror(errno));
    if (pid == 0)
        become_runner(supervisor, parent, sockets[1], output[1]);
    setpgid(pid, pid);
    close(sockets[1]);
    close(output[1]);
    g_unix_set_fd_nonblocking(sockets[0], TRUE, NULL);
    g_unix_set_fd_nonblocking(output[0], TRUE, NULL);
    supervisor->pid = pid;
    supervisor->channel = (Channel){sockets[0], sockets[0], wait_for, supervisor};
    supervisor->output = output[0];
    supervisor->selection = json_incref(selection);
    supervisor->served = 0;
    return TRUE;
}

static char *describe_death(const Supervisor *supervisor) {
    static const char *const doing[] = {
        "while opening the device", "while making the inputs", "while building",
        "while preparing",          "while running",           "in the reference check"};
    const Watch *watch = supervisor->watch;
    GString *log = g_string_new(NULL);
    if (supervisor->timed_out)
        g_string_append_printf(log, "no answer in %.3g s", (double)watch->seconds);
    else if (WIFSIGNALED(supervisor->status))
        g_string_append(log, g_strsignal(WTERMSIG(supervisor->status)));
    else
        g_string_append_printf(log, "exit with status %d", WEXITSTATUS(supervisor->status));
    g_string_append_printf(log, " %s", doing[MIN(watch->phase, PHASE_CHECK)]);
    if (*watch->where)
        g_string_append_printf(log, " (%.*s)", (int)sizeof watch->where, watch->where);
    if (*watch->fault)
        g_string_append_printf(log, ": %.*s", (int)sizeof watch->fault, watch->fault);
    if (supervisor->printed->len)
        g_string_append_printf(log, "\n%s", supervisor->printed->str);
    return g_strchomp(g_string_free(log, FALSE));
}

static Message *explain_death(const Supervisor *supervisor, GError **error) {
    g_autofree char *log = describe_death(supervisor);
    const Phase phase = supervisor->watch->phase;
    if (phase < PHASE_BUILD) {
        worker_fail(error, phase == PHASE_OPEN ? WORKER_ERROR_DEVICE : WORKER_ERROR_PROBLEM, "%s",
                    log);
        return NULL;
    }
    g_autoptr(RunnerReply) reply = reply_from_json(NULL);
    reply->verdict = supervisor->timed_out ? VERDICT_TIMEOUT : VERDICT_CRASH;
    reply->log = g_steal_pointer(&log);
    reply->failed = supervisor->watch->problem;
    reply->doubtful = !supervisor->timed_out && supervisor->served > 1;
    return message_new(reply_to_json(reply));
}

gboolean supervisor_begin(Supervisor *supervisor, const Message *request, GError **error) {
    json_t *selection = json_object_get(request->body, "selection");
    if (supervisor->pid && !json_equal(selection, supervisor->selection))
        supervisor_stop(supervisor);
    if (!supervisor->pid && !start(supervisor, selection, error))
        return FALSE;
    Watch *watch = supervisor->watch;
    watch->since = g_get_monotonic_time();
    watch->seconds = START_SECONDS;
    watch->phase = PHASE_OPEN;
    watch->problem = watch->where[0] = watch->fault[0] = 0;
    g_string_truncate(supervisor->printed, 0);
    supervisor->timed_out = FALSE;
    supervisor->asked = g_get_monotonic_time();
    if (supervisor->served++ == 0)
        supervisor->started = supervisor->asked, supervisor->longest_request = 0;
    supervisor->served_since_cleaning++;
    if (!channel_send(&supervisor->channel, request))
        supervisor_stop(supervisor);
    return TRUE;
}

/* A new runner works out the reference's answers again, which can take as long as the longest
 * request did. That should stay a small part of a run. */
static gboolean has_served_enough(const Supervisor *supervisor, gint64 now) {
    return supervisor->served >= LONGEST_REPRIEVE * REQUESTS_PER_RUNNER ||
           (supervisor->served >= REQUESTS_PER_RUNNER &&
            now - supervisor->started >= LONGEST_REPRIEVE * supervisor->longest_request);
}

Message *supervisor_end(Supervisor *supervisor) {
    Message *reply = supervisor->pid ? channel_receive(&supervisor->channel) : NULL;
    if (reply)
        read_output(supervisor);
    const gint64 now = g_get_monotonic_time();
    supervisor->longest_request = MAX(supervisor->longest_request, now - supervisor->asked);
    if (!reply || member_flag(reply->body, "worn") || has_served_enough(supervisor, now))
        supervisor_stop(supervisor);
    g_auto(GStrv) lines = g_strsplit(supervisor->printed->str, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            peer_notice(*line, TRUE);
    return reply;
}

Message *supervisor_ask(Supervisor *supervisor, const Message *request, GError **error) {
    for (;;) {
        if (!supervisor_begin(supervisor, request, error))
            return NULL;
        Message *reply = supervisor_end(supervisor);
        if (reply)
            return reply;
        /* A used runner that dies before the variant's turn may have been harmed earlier. */
        if (supervisor->served == 1 || supervisor->watch->phase >= PHASE_BUILD || peer_is_gone())
            return explain_death(supervisor, error);
    }
}
