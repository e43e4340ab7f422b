#include "runtime/server/protocol.h"

#include "runtime/machine/system.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Goes up with any change to the requests or their replies. */
#define PROTOCOL_REVISION "4"

/* A frame is little-endian 64-bit words and bytes: the magic word, the number of parts, then each
 * part's size and bytes. The first part is JSON. */
static const guint64 frame_magic = 0x0a656d6172667489;
enum { MAX_PARTS = 4096, BLOB_ALIGNMENT = 64 };

const char *protocol_version(void) {
    static char version[64];
    if (!*version) {
        g_autofree char *agreed = g_strconcat(PROTOCOL_REVISION, runtime_file("header/api.h"),
                                              runtime_file("header/fragment.h"), NULL);
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, agreed, -1);
        g_snprintf(version, sizeof version, "%s (interface %.8s)", TUNE_VERSION, hash);
    }
    return version;
}

Message *message_new(json_t *body) {
    g_assert(body);
    Message *message = g_new(Message, 1);
    *message = (Message){body, g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    return message;
}

void message_free(Message *message) {
    json_decref(message->body);
    g_ptr_array_unref(message->blobs);
    g_free(message);
}

Message *message_from_error(const GError *error) {
    const int code = error->domain == WORKER_ERROR ? error->code : WORKER_ERROR_SETUP;
    return message_new(json_pack("{si so}", "code", code, "error", text_to_json(error->message)));
}

gboolean message_check(const Message *reply, GError **error) {
    if (!json_object_get(reply->body, "error"))
        return TRUE;
    return worker_fail(error, (WorkerError)member_integer(reply->body, "code"), "%s",
                       member_text(reply->body, "error"));
}

static gboolean may_retry(const Channel *channel, int fd, short events) {
    return errno == EINTR || (errno == EAGAIN && channel->wait(fd, events, channel->data));
}

gboolean channel_read(const Channel *channel, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = read(channel->input, (char *)bytes + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || !may_retry(channel, channel->input, POLLIN))
            return FALSE;
    }
    return TRUE;
}

gboolean channel_write(const Channel *channel, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        /* The client has a socket, so that it need not ignore SIGPIPE; sshd hands out pipes. */
        const char *rest = (const char *)bytes + done;
        ssize_t count = send(channel->output, rest, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno == ENOTSOCK)
            count = write(channel->output, rest, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (!may_retry(channel, channel->output, POLLOUT))
            return FALSE;
    }
    return TRUE;
}

static void append_word(GString *frame, guint64 value) {
    const guint64 word = GUINT64_TO_LE(value);
    g_string_append_len(frame, (const char *)&word, sizeof word);
}

gboolean channel_send(const Channel *channel, const Message *message) {
    char *json = json_dumps(message->body, JSON_COMPACT);
    g_autoptr(GString) frame = g_string_new(NULL);
    append_word(frame, frame_magic);
    append_word(frame, 1 + message->blobs->len);
    append_word(frame, strlen(json));
    g_string_append(frame, json);
    free(json);
    gboolean sent = channel_write(channel, frame->str, frame->len);
    for (guint i = 0; sent && i < message->blobs->len; i++) {
        gsize size;
        const void *bytes = g_bytes_get_data(message->blobs->pdata[i], &size);
        append_word(g_string_truncate(frame, 0), size);
        sent =
            channel_write(channel, frame->str, frame->len) && channel_write(channel, bytes, size);
    }
    return sent;
}

static gboolean read_word(const Channel *channel, guint64 *word) {
    if (!channel_read(channel, word, sizeof *word))
        return FALSE;
    *word = GUINT64_FROM_LE(*word);
    return TRUE;
}

static GBytes *read_part(const Channel *channel) {
    guint64 size;
    void *bytes;
    if (!read_word(channel, &size) || posix_memalign(&bytes, BLOB_ALIGNMENT, MAX(size, 1)) != 0)
        return NULL;
    g_autoptr(GBytes) part = g_bytes_new_with_free_func(bytes, size, free, bytes);
    return channel_read(channel, bytes, size) ? g_steal_pointer(&part) : NULL;
}

Message *channel_receive(const Channel *channel) {
    guint64 magic, parts;
    if (!read_word(channel, &magic) || magic != frame_magic || !read_word(channel, &parts) ||
        parts > MAX_PARTS)
        return NULL;
    g_autoptr(GBytes) json = read_part(channel);
    json_t *body =
        json ? json_loadb(g_bytes_get_data(json, NULL), g_bytes_get_size(json), 0, NULL) : NULL;
    if (!body)
        return NULL;
    g_autoptr(Message) message = message_new(body);
    for (guint64 i = 1; i < parts; i++) {
        GBytes *blob = read_part(channel);
        if (!blob)
            return NULL;
        g_ptr_array_add(message->blobs, blob);
    }
    return g_steal_pointer(&message);
}
