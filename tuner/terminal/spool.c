#include "tuner/terminal/spool.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 10, MAX_CHUNKS = (256 << 20) / CHUNK_BYTES, PAUSE_US = 10000 };

static FILE *destination;
static GThread *collector;

static void deliver(void *chunk, G_GNUC_UNUSED void *data) {
    g_autoptr(GBytes) bytes = chunk;
    gsize size;
    const void *start = g_bytes_get_data(bytes, &size);
    if (fwrite(start, 1, size, destination) != size || fflush(destination) != 0) {
        perror("error: cannot write the output");
        _exit(EXIT_FAILURE);
    }
}

static void *collect(void *source) {
    GThreadPool *sender = g_thread_pool_new(deliver, NULL, 1, TRUE, NULL);
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    for (size_t size; (size = fread(chunk, 1, CHUNK_BYTES, source)) > 0;) {
        g_thread_pool_push(sender, g_bytes_new(chunk, size), NULL);
        while (g_thread_pool_unprocessed(sender) > MAX_CHUNKS)
            g_usleep(PAUSE_US);
    }
    g_thread_pool_free(sender, FALSE, TRUE);
    return NULL;
}

static void drain(void) {
    fflush(stdout);
    dup2(fileno(destination), STDOUT_FILENO);
    g_thread_join(collector);
}

void spool_stdout(void) {
    struct stat status;
    int ends[2];
    if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode) ||
        pipe2(ends, O_CLOEXEC) != 0)
        return;
    destination = fdopen(dup(STDOUT_FILENO), "w");
    dup2(ends[1], STDOUT_FILENO);
    close(ends[1]);
    collector = g_thread_new("spool", collect, fdopen(ends[0], "r"));
    atexit(drain);
}
