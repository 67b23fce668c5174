#include "daemon/policy/reports/recorder.h"

#include "daemon/policy/reports/owners.h"
#include "proto/clock.h"
#include "proto/memory.h"

#include <math.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

/* An idle GPU's energy counter is read every half minute. */
#define SETTLE_NS (40 * NS_PER_S)
/* A process without a lease is given up once its GPU has been out of sight for this long. */
#define OUT_OF_SIGHT_NS (600 * NS_PER_S)

struct recorder *recorder_create(const struct gpu_table *gpus, const struct recorder_hooks *hooks,
                                 void *context)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->gpus = gpus;
    recorder->hooks = *hooks;
    recorder->context = context;
    recorder->accounts = (struct accounts){.save = hooks->save_charge, .context = context};
    TAILQ_INIT(&recorder->jobs);
    return recorder;
}

static void leave_alone(void *job)
{
    (void)job;
}

void recorder_destroy(struct recorder *recorder)
{
    for (int slot = 0; slot < GPU_LIMIT; slot++) {
        struct station *station = recorder->stations[slot];
        if (station) {
            TAILQ_CONCAT(&station->settling, &station->stakes, on_gpu);
            station_settle(recorder, station, -1, INT64_MAX);
        }
        free(station);
    }
    tdestroy(recorder->index, leave_alone);
    accounts_clear(&recorder->accounts);
    free(recorder);
}

/* A parent's part of the GPU is about to change, so its time so far is counted as it was. */
static void advance_parent(struct recorder *recorder, struct stake *stake, struct moment now)
{
    const struct live_job *parent = stake->job->parent;
    struct stake *parents = parent ? stake_find(parent, stake->station) : NULL;
    if (parents)
        stake_advance(recorder, parents, now);
}

void recorder_lease_began(struct recorder *recorder, const struct recorder_lease *lease,
                          struct moment now)
{
    if (!lease->gpus || live_job_find(recorder, lease->name.id))
        return;
    struct live_job *live = live_job_create(recorder, lease->name.id, now);
    struct job *job = &live->job;
    if (lease->stored) {
        *job = *lease->stored;
        *lease->stored = (struct job){0};
        live->places.open = lease->stored_at;
    } else {
        *job = (struct job){.name = lease->name,
                            .started_at = lease->granted_at,
                            .seen_at = lease->granted_at,
                            .waited_s = lease->waited_s,
                            .share_bytes = lease->share_bytes};
    }
    live->parent = lease->parent_id ? live_job_find(recorder, lease->parent_id) : NULL;
    if ((job->nested = live->parent != NULL))
        live->parent->has_had_children = true;

    /* The lease was held while no daemon ran. Either clock may have jumped meanwhile. */
    double missed_s = fmax(0, fmin(lease->held_s - job->ran_s, now.wall - job->seen_at));
    int64_t since_ns = live->at_ns -= (int64_t)(missed_s * NS_PER_S);
    int slot;
    gpuset_foreach (slot, lease->gpus) {
        station_at(recorder, slot, now);
        struct stake *stake = stake_create(recorder, live, slot, now);
        stake->at_ns = since_ns;
        double total = (double)recorder->gpus->gpus[slot].memory_total_bytes;
        if (missed_s < 1) /* otherwise the parent missed that time too */
            advance_parent(recorder, stake, now);
        stake_claim(stake, !job->share_bytes ? 1
                           : total > 0       ? fmin(1, (double)job->share_bytes / total)
                                             : stake_tally(stake)->claim);
    }
}

/* The lease's children on this GPU become its parent's. */
static void hand_down(struct recorder *recorder, struct stake *stake, struct moment now)
{
    struct stake *child;
    TAILQ_FOREACH (child, &stake->station->stakes, on_gpu) {
        struct live_job *job = child->job;
        if (job->parent != stake->job)
            continue;
        struct stake *each;
        LIST_FOREACH (each, &job->stakes, of_job) {
            stake_advance(recorder, each, now);
            stake_claim(each, 0);
        }
        job->parent = stake->job->parent;
        LIST_FOREACH (each, &job->stakes, of_job)
            stake_claim(each, stake_tally(each)->claim);
    }
}

void recorder_lease_ended(struct recorder *recorder, const char *id, struct moment now)
{
    struct live_job *job = live_job_find(recorder, id);
    if (!job)
        return;
    struct stake *stake, *next;
    LIST_FOREACH (stake, &job->stakes, of_job) {
        station_at(recorder, stake->station->slot, now);
        advance_parent(recorder, stake, now);
        stake_advance(recorder, stake, now);
    }
    LIST_FOREACH (stake, &job->stakes, of_job)
        if (job->has_had_children)
            hand_down(recorder, stake, now);
    for (stake = LIST_FIRST(&job->stakes); stake; stake = next) {
        next = LIST_NEXT(stake, of_job);
        stake_end(recorder, stake);
    }
}

static struct station *advance_all(struct recorder *recorder, int slot, struct moment now)
{
    struct station *station = station_at(recorder, slot, now);
    struct stake *stake;
    TAILQ_FOREACH (stake, &station->stakes, on_gpu)
        stake_advance(recorder, stake, now);
    return station;
}

void recorder_sample(struct recorder *recorder, int slot, const struct sample *sample,
                     const struct recorder_process *processes, int process_count,
                     int64_t valid_until_ns, struct moment now)
{
    struct station *station = advance_all(recorder, slot, now);
    enum doing doing = sample ? sample_doing(sample) : DOING_UNKNOWN;
    if (doing != station->doing)
        station->doing_since_ns = now.ns;
    station->doing = doing;
    if (!sample) {
        if (station->valid_until_ns > now.ns)
            station->valid_until_ns = now.ns;
        return;
    }
    station->sample = *sample;
    station->valid_until_ns = valid_until_ns;
    double factor = meter_read(&station->meter, sample->energy_j);
    owners_assign(recorder, slot, processes, process_count, now);
    if (factor >= 0)
        station_settle(recorder, station, factor, INT64_MAX);
}

void recorder_name_users(struct recorder *recorder, const char *(*name_of)(void *, int64_t uid))
{
    struct live_job *live;
    TAILQ_FOREACH (live, &recorder->jobs, link) {
        struct job_name *name = &live->job.name;
        const char *user = *name->id && !*name->user ? name_of(recorder->context, name->uid) : NULL;
        if (user)
            snprintf(name->user, sizeof name->user, "%s", user);
    }
}

void recorder_xid(struct recorder *recorder, int slot, int xid)
{
    const struct station *station = recorder->stations[slot];
    struct stake *stake;
    if (station)
        TAILQ_FOREACH (stake, &station->stakes, on_gpu)
            tally_add_xid(stake_tally(stake), xid);
}

enum doing recorder_doing(const struct recorder *recorder, int slot, int64_t *since_ns)
{
    const struct station *station = recorder->stations[slot];
    *since_ns = station ? station->doing_since_ns : 0;
    return station ? station->doing : DOING_UNKNOWN;
}

static void save_station(struct recorder *recorder, int slot, struct moment now)
{
    struct station *station = advance_all(recorder, slot, now);
    if (now.ns - station->valid_until_ns > OUT_OF_SIGHT_NS)
        owners_assign(recorder, slot, NULL, 0, now);
    station_settle(recorder, station, -1, now.ns - SETTLE_NS);
    struct stake *stake;
    TAILQ_FOREACH (stake, &station->stakes, on_gpu)
        accounts_save_tab(&recorder->accounts, &stake->tab);
    for (int resolution = 0; resolution < RESOLUTIONS; resolution++) {
        struct block *block = &station->blocks[resolution];
        if (block->unsaved)
            recorder->hooks.save_block(recorder->context, block, resolution);
        block->unsaved = false;
    }
}

void recorder_save(struct recorder *recorder, struct moment now)
{
    for (int slot = 0; slot < GPU_LIMIT; slot++)
        if (recorder->stations[slot])
            save_station(recorder, slot, now);
    struct live_job *job;
    TAILQ_FOREACH (job, &recorder->jobs, link)
        if (!job->job.ended)
            recorder->hooks.save_job(recorder->context, &job->job, &job->places);
    accounts_save_days(&recorder->accounts, now.wall);
}

void recorder_visit(const struct recorder *recorder, void (*visit)(void *, const struct job *),
                    void *context)
{
    const struct live_job *job;
    TAILQ_FOREACH (job, &recorder->jobs, link)
        if (!job->job.ended)
            visit(context, &job->job);
}

const struct accounts *recorder_accounts(const struct recorder *recorder)
{
    return &recorder->accounts;
}
