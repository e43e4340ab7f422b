#include "workspace.h"

#include <pthread.h>
#include <stdlib.h>

enum { ALONE, LEADING, ROLES };

static _Thread_local Workspace workspaces[ROLES];
static pthread_key_t key;

static void release(void *all) {
    for (Workspace *workspace = all; workspace < (Workspace *)all + ROLES; workspace++) {
        runner_free(workspace->runner);
        free(workspace->routes.data);
        free(workspace->x.data);
        free(workspace->y.data);
        *workspace = (Workspace){0};
    }
}

static void make_key(void) {
    pthread_key_create(&key, release);
}

static Workspace *find(int role) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Workspace *workspace = &workspaces[role];
    if (!workspace->runner) {
        pthread_once(&once, make_key);
        pthread_setspecific(key, workspaces);
        workspace->runner = runner_new();
    }
    workspace->rounded = NULL;
    return workspace->runner ? workspace : NULL;
}

Workspace *workspace_alone(void) {
    return find(ALONE);
}

Workspace *workspace_leading(const Team *team) {
    Workspace *workspace = find(LEADING);
    if (workspace)
        runner_lead(workspace->runner, team);
    return workspace;
}

void *workspace_take_rows(Workspace *workspace, Tensor *x, const Route *route, int products) {
    void *rows = dense_rows(x, route, &workspace->x);
    if (rows && rows == workspace->x.data)
        copy_rows(workspace->runner, x, route, rows, true);
    /* The experts of a single token may all read the same row. */
    if (rows != workspace->rounded || route->count > 1)
        runner_share_roundings(workspace->runner, products > 1 || route->count == 1);
    workspace->rounded = route->count == 1 ? rows : NULL;
    return rows;
}
