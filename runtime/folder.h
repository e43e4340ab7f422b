/* Temporary folders that do not pile up: each new one removes those whose owners were killed. */
#ifndef RUNTIME_FOLDER_H
#define RUNTIME_FOLDER_H

#include <glib.h>

typedef struct {
    char *path;
    int lock;
} Folder;

Folder *folder_new(GError **error);

/* Removes the folder and all in it. */
void folder_free(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_free)

/* Removes a file or a tree, without following links. */
void remove_tree(const char *path);

#endif
