/* Follows the jobs on each GPU from its samples, and hands over what is to be stored: reports,
 * charges and blocks of the timeline. */
#pragma once

#include "daemon/policy/reports/accounts.h"
#include "daemon/policy/reports/timeline.h"

/* Lengths of time come from `ns`, which never steps; dates from `wall`, in seconds since 1970. */
struct moment {
    int64_t ns;
    double wall;
};

/* Where a job's records lie in the store. 0 is nowhere yet. */
struct job_places {
    int64_t open, ended;
};

/* Each is given the hooks' context, and those that save set the position that they used. */
struct recorder_hooks {
    void (*save_job)(void *, struct job *job, struct job_places *places);
    void (*save_charge)(void *, struct charge *charge, bool daily);
    void (*save_block)(void *, struct block *block, enum resolution resolution);
    int64_t (*parent_of)(void *, int64_t pid); /* 0 where it is not known */
};

struct recorder *recorder_create(const struct gpu_table *gpus, const struct recorder_hooks *hooks,
                                 void *context);

/* Forgets the jobs without ending them. Save first. */
void recorder_destroy(struct recorder *recorder);

struct recorder_lease {
    struct job_name name;
    const char *parent_id; /* NULL for none */
    gpuset gpus;
    int64_t share_bytes;
    double waited_s, granted_at;
    double held_s; /* more than an instant only where the daemon has restarted since the grant */
    /* What an earlier daemon stored of it, which the recorder takes and clears; or NULL. */
    struct job *stored;
    int64_t stored_at;
};

void recorder_lease_began(struct recorder *recorder, const struct recorder_lease *lease,
                          struct moment now);
void recorder_lease_ended(struct recorder *recorder, const char *id, struct moment now);

/* A text that is not known is NULL, and a number -1. */
struct recorder_process {
    int64_t pid, uid, memory_bytes;
    const char *user, *name, *slurm;
};

/* A sample holds until the next, or until `valid_until_ns`; after that there is a gap. NULL says
 * that the GPU cannot be seen. */
void recorder_sample(struct recorder *recorder, int slot, const struct sample *sample,
                     const struct recorder_process *processes, int process_count,
                     int64_t valid_until_ns, struct moment now);

/* Gives a user's name to each lease that began before it was known. `name_of` is given the
 * hooks' context, and returns NULL for a name that is still not known. */
void recorder_name_users(struct recorder *recorder, const char *(*name_of)(void *, int64_t uid));

void recorder_xid(struct recorder *recorder, int slot, int xid);

/* What the GPU has been doing, and since when. */
enum doing recorder_doing(const struct recorder *recorder, int slot, int64_t *since_ns);

/* Brings every job up to now, and hands over all that has changed. Call it once a minute. */
void recorder_save(struct recorder *recorder, struct moment now);

/* Shows `visit` each job that has not ended, in the order in which they began. */
void recorder_visit(const struct recorder *recorder, void (*visit)(void *, const struct job *),
                    void *context);

const struct accounts *recorder_accounts(const struct recorder *recorder);
