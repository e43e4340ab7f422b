/* A task on its way through the stages. */
#ifndef TUNER_SESSION_JOB_H
#define TUNER_SESSION_JOB_H

#include "tuner/session/explore.h"

typedef struct {
    const Task *task;
    Verifier *verifier; /* its site's */
    Record *record;     /* this and the next two are NULL until the task is opened */
    Races *races;
    Explorer *explorer;
    double seconds;    /* spent on it */
    gboolean given_up; /* after an error, or because its target stopped answering */
} Job;

static inline const Candidate *job_winner(const Job *job) {
    return job->record ? record_winner(job->record) : NULL;
}

static inline Tally job_tally(const Job *job) {
    return job->record ? record_tally(job->record) : (Tally){.best_ms = INFINITY};
}

static inline Outlook job_outlook(const Job *job) {
    Outlook outlook = job->explorer ? explorer_outlook(job->explorer) : (Outlook){0};
    outlook.can_go_on &= !job->given_up;
    return outlook;
}

#endif
