/* Temporary folders that do not pile up: each new one removes those whose owners were killed. */
#ifndef RUNTIME_MACHINE_FOLDER_H
#define RUNTIME_MACHINE_FOLDER_H

#include <glib.h>

typedef struct {
    char *path;
    int lock;
} Folder;

/* One in $TMPDIR. */
Folder *folder_new(GError **error);

/* A hidden one in `parent`, in which to make what is then renamed into place. NULL sets errno. */
Folder *folder_new_draft(const char *parent);

/* Removes the drafts in `parent` whose owners were killed. */
void folder_remove_drafts(const char *parent);

/* Removes the folder and all in it. */
void folder_free(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_free)

/* Removes a file or a tree, without following links. */
void remove_tree(const char *path);

#endif
