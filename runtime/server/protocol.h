/* Framed messages between the client and the worker, and between the worker and its runner. */
#ifndef RUNTIME_SERVER_PROTOCOL_H
#define RUNTIME_SERVER_PROTOCOL_H

#include "runtime/machine/error.h"
#include "runtime/machine/json.h"

/* A worker's first line is this and protocol_version(). A login shell may print before it. */
#define PROTOCOL_GREETING "tune worker "

/* The release, and a hash of what both ends must agree on. */
const char *protocol_version(void);

typedef struct {
    json_t *body;
    GPtrArray *blobs; /* GBytes; 64-byte aligned when received */
} Message;

/* Takes over `body`. */
Message *message_new(json_t *body);
void message_free(Message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_free)

/* A reply that stands for a WORKER_ERROR, and back: FALSE if `reply` is one. */
Message *message_from_error(const GError *error);
gboolean message_check(const Message *reply, GError **error);

typedef struct {
    int input, output;
    /* For descriptors that do not block: waits until `fd` may have `events`; FALSE gives up. */
    gboolean (*wait)(int fd, short events, void *data);
    void *data;
} Channel;

/* These fail when the other end has gone, the stream is damaged or `wait` gives up. */
gboolean channel_read(const Channel *channel, void *bytes, size_t size);
gboolean channel_write(const Channel *channel, const void *bytes, size_t size);
gboolean channel_send(const Channel *channel, const Message *message);
Message *channel_receive(const Channel *channel);

#endif
