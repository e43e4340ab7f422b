#include "runtime/folder.h"

#include "runtime/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>

#define FOLDER_PREFIX "tune-worker-"

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *position) {
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Locks a folder of this user's that still exists and that nobody holds, or returns -1. */
static int claim(const char *path) {
    const int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (lock < 0 || (flock(lock, LOCK_EX | LOCK_NB) == 0 && lstat(path, &status) == 0 &&
                     status.st_uid == geteuid()))
        return lock;
    close(lock);
    return -1;
}

static void remove_abandoned(void) {
    g_autoptr(GDir) entries = g_dir_open(g_get_tmp_dir(), 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (!g_pattern_match_simple(FOLDER_PREFIX "??????.tmp", name))
            continue;
        g_autofree char *path = g_build_filename(g_get_tmp_dir(), name, NULL);
        const int lock = claim(path);
        if (lock >= 0) {
            remove_tree(path);
            close(lock);
        }
    }
}

Folder *folder_new(GError **error) {
    remove_abandoned();
    /* Another process may take a new folder for abandoned in the moment before it is locked. */
    for (int attempt = 0; attempt < 8; attempt++) {
        g_autofree char *path = g_canonicalize_filename(g_get_tmp_dir(), NULL);
        g_autofree char *own = g_build_filename(path, FOLDER_PREFIX "XXXXXX.tmp", NULL);
        if (!g_mkdtemp(own))
            break;
        const int lock = claim(own);
        if (lock >= 0) {
            Folder *folder = g_new(Folder, 1);
            *folder = (Folder){g_steal_pointer(&own), lock};
            return folder;
        }
        rmdir(own);
    }
    worker_fail(error, WORKER_ERROR_SETUP, "cannot make a folder in %s: %s; set TMPDIR to another",
                g_get_tmp_dir(), g_strerror(errno));
    return NULL;
}

void folder_free(Folder *folder) {
    remove_tree(folder->path);
    close(folder->lock);
    g_free(folder->path);
    g_free(folder);
}
