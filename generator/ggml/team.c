/* The threads wait in ggml's own barrier, so they spin or sleep as the user has told ggml to. */
#include "team.h"

typedef struct {
    int count; /* 0 dismisses */
    void (*work)(void *job, int index);
    void *job;
} Order;

_Static_assert(sizeof(Order) <= TEAM_SHARED_BYTES, "an order fits");

/* Returns whether there was an order to follow. */
static bool follow(const Team *team) {
    team->barrier(team->pool);
    const Order order = *(const Order *)team->shared;
    if (order.count == 0)
        return false;
    for (int index = team->thread; index < order.count; index += team->threads)
        order.work(order.job, index);
    team->barrier(team->pool);
    return true;
}

void team_run(void *team, int count, void (*work)(void *job, int index), void *job) {
    *(Order *)((const Team *)team)->shared = (Order){count, work, job};
    follow(team);
}

void team_dismiss(const Team *team) {
    *(Order *)team->shared = (Order){0};
    follow(team);
}

void team_help(const Team *team) {
    while (follow(team)) {
    }
}
