#include "runtime/machine/folder.h"

#include "runtime/machine/error.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct {
    const char *name; /* for mkdtemp */
    const char *lock; /* what its owner locks, inside it */
    int lock_flags;
} Kind;

static const Kind TEMPORARY = {"tune-worker-XXXXXX.tmp", ".", O_RDONLY};
/* Drafts can be on NFS, where other hosts see only locks on files. */
static const Kind DRAFT = {".tune-draft-XXXXXX.part", "lock", O_RDWR | O_CREAT};

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *position) {
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Locks a folder that still exists and that nobody holds, or returns -1. */
static int claim(const Kind *kind, const char *path) {
    struct stat status;
    g_autofree char *held = g_build_filename(path, kind->lock, NULL);
    const int lock = open(held, kind->lock_flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0 || (flock(lock, LOCK_EX | LOCK_NB) == 0 && lstat(held, &status) == 0))
        return lock;
    close(lock);
    return -1;
}

/* NFS keeps a file that is open, and with it the folder. */
static void remove_claimed(const char *path, int lock) {
    remove_tree(path);
    close(lock);
    rmdir(path);
}

static void remove_abandoned(const Kind *kind, const char *parent) {
    g_autofree char *pattern = g_strdelimit(g_strdup(kind->name), "X", '?');
    g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (!g_pattern_match_simple(pattern, name))
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        struct stat status;
        const gboolean own =
            lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
        const int lock = own ? claim(kind, path) : -1;
        if (lock >= 0)
            remove_claimed(path, lock);
    }
}

static Folder *make(const Kind *kind, const char *parent) {
    remove_abandoned(kind, parent);
    /* Another process may take a new folder for abandoned in the moment before it is locked. */
    for (int attempt = 0; attempt < 8; attempt++) {
        g_autofree char *own = g_build_filename(parent, kind->name, NULL);
        if (!g_mkdtemp(own))
            break;
        const int lock = claim(kind, own), cause = errno;
        if (lock >= 0) {
            Folder *folder = g_new(Folder, 1);
            *folder = (Folder){g_steal_pointer(&own), lock};
            return folder;
        }
        remove_tree(own);
        errno = cause;
    }
    return NULL;
}

Folder *folder_new(GError **error) {
    g_autofree char *parent = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    Folder *folder = make(&TEMPORARY, parent);
    if (!folder)
        worker_fail(error, WORKER_ERROR_SETUP,
                    "cannot make a folder in %s: %s; set TMPDIR to another", g_get_tmp_dir(),
                    g_strerror(errno));
    return folder;
}

Folder *folder_new_draft(const char *parent) {
    return make(&DRAFT, parent);
}

void folder_remove_drafts(const char *parent) {
    remove_abandoned(&DRAFT, parent);
}

void folder_free(Folder *folder) {
    remove_claimed(folder->path, folder->lock);
    g_free(folder->path);
    g_free(folder);
}
