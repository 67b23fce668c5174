#include "daemon/reports/reports.h"

#include "daemon/common/timer.h"
#include "daemon/reports/archive.h"
#include "daemon/reports/samples.h"
#include "proto/memory.h"
#include "proto/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each release asks for a sample, so they can come far faster than anything changes. */
#define SAMPLE_SPACING_NS (50 * NS_PER_MS)
#define PARENT_LIFETIME_NS (10 * NS_PER_S)
enum { SAVE_EVERY_S = 60, PARENTS = 251 };

struct open_report {
    struct job job;
    int64_t position;
};

struct reports {
    struct reports_parts parts;
    struct recorder *recorder;
    struct event *minute;
    int64_t saved_ns;
    struct {
        int64_t at_ns, memory_used_bytes;
        size_t processes;
    } taken[GPU_LIMIT];
    struct known_parent {
        int64_t pid, parent, read_ns;
    } parents[PARENTS];
    struct open_report *open; /* what the last daemon left, while this one starts */
    size_t open_count;
};

static struct moment this_moment(void)
{
    return (struct moment){clock_now_ns(), clock_wall_s()};
}

static void save_job(void *context, struct job *job, struct job_places *places)
{
    const struct reports *reports = context;
    archive_job(reports->parts.store, job, places);
}

static void save_charge(void *context, struct charge *charge, bool daily)
{
    const struct reports *reports = context;
    archive_charge(reports->parts.store, charge, daily);
}

static void save_block(void *context, struct block *block, enum resolution resolution)
{
    const struct reports *reports = context;
    archive_block(reports->parts.store, block, resolution);
}

static int64_t parent_of(void *context, int64_t pid)
{
    struct reports *reports = context;
    struct known_parent *known = &reports->parents[pid % PARENTS];
    int64_t now_ns = clock_now_ns();
    if (known->pid == pid && now_ns - known->read_ns < PARENT_LIFETIME_NS)
        return known->parent;
    *known = (struct known_parent){pid, 0, now_ns};
    AUTO_FREE char *path = xasprintf("/proc/%lld/status", (long long)pid);
    FILE *file = fopen(path, "re");
    for (char line[256]; file && !known->parent && fgets(line, sizeof line, file);)
        if (strncmp(line, "PPid:", strlen("PPid:")) == 0)
            known->parent = strtoll(line + strlen("PPid:"), NULL, 10);
    if (file)
        fclose(file);
    return known->parent;
}

static const char *name_of(void *context, int64_t uid)
{
    const struct reports *reports = context;
    return users_name(reports->parts.users, (uid_t)uid);
}

static void on_lease(void *context, const struct lease *lease)
{
    struct reports *reports = context;
    struct moment now = this_moment();
    if (lease->kind == LEASE_CHECK)
        return;
    if (lease->state != LEASE_HELD) {
        recorder_lease_ended(reports->recorder, lease->id, now);
        return;
    }
    struct recorder_lease began = {
        .name = {.uid = lease->uid, .pid = (int32_t)lease->pid},
        .parent_id = lease->parent ? lease->parent->id : NULL,
        .gpus = lease->gpus,
        .share_bytes = lease->selection.share_bytes,
        .waited_s = fmax(0, lease->granted_at - lease->created_at),
        .granted_at = lease->granted_at,
        .held_s = (double)(now.ns - lease->granted_ns) / NS_PER_S,
    };
    const char *user = name_of(reports, lease->uid);
    snprintf(began.name.id, sizeof began.name.id, "%s", lease->id);
    snprintf(began.name.user, sizeof began.name.user, "%s", user ? user : "");
    snprintf(began.name.label, sizeof began.name.label, "%s", lease->label);
    for (size_t i = 0; i < reports->open_count; i++)
        if (strcmp(reports->open[i].job.name.id, lease->id) == 0) {
            began.stored = &reports->open[i].job;
            began.stored_at = reports->open[i].position;
        }
    recorder_lease_began(reports->recorder, &began, now);
}

static void take_open_report(void *context, const struct store_row *row)
{
    struct reports *reports = context;
    reports->open = xrealloc(reports->open, (reports->open_count + 1) * sizeof *reports->open);
    struct open_report *open = &reports->open[reports->open_count++];
    open->position = row->position;
    if (!archive_read_job(row, &open->job))
        job_clear(&open->job);
}

/* A job without a lease that still runs begins a second report, which is read with the first. */
static void close_open_reports(struct reports *reports)
{
    while (reports->open_count) {
        struct open_report *open = &reports->open[--reports->open_count];
        open->job.ended = true;
        if (open->job.gpu_count)
            archive_job(reports->parts.store, &open->job,
                        &(struct job_places){.open = open->position});
        job_clear(&open->job);
    }
    free(reports->open);
    reports->open = NULL;
}

static void save(struct reports *reports)
{
    struct moment now = this_moment();
    reports->saved_ns = now.ns;
    recorder_save(reports->recorder, now);
}

void reports_catch_up(struct reports *reports)
{
    if (clock_now_ns() - reports->saved_ns >= NS_PER_S)
        save(reports);
}

/* On the minute, when blocks and charges end anyway, so that a killed daemon leaves them agreed. */
static void wait_for_minute(struct reports *reports)
{
    timer_set(reports->minute, seconds_to_ns(SAVE_EVERY_S - fmod(clock_wall_s(), SAVE_EVERY_S)));
}

static void on_minute(evutil_socket_t fd, short what, void *reports)
{
    (void)fd, (void)what;
    reports_catch_up(reports);
    wait_for_minute(reports);
}

struct reports *reports_create(const struct reports_parts *parts)
{
    static const struct recorder_hooks hooks = {save_job, save_charge, save_block, parent_of};
    struct reports *reports = xcalloc(1, sizeof *reports);
    reports->parts = *parts;
    reports->recorder = recorder_create(devices_table(parts->devices), &hooks, reports);
    store_replay_rows(parts->store, STORE_OPEN_REPORTS, take_open_report, reports);
    leasing_observe(parts->leasing, on_lease, reports);
    close_open_reports(reports);
    reports->minute = must(evtimer_new(parts->base, on_minute, reports));
    wait_for_minute(reports);
    return reports;
}

void reports_destroy(struct reports *reports)
{
    save(reports);
    recorder_destroy(reports->recorder);
    event_free(reports->minute);
    free(reports);
}

static void take_sample(struct reports *reports, int slot, struct moment now)
{
    const struct facts *facts = devices_facts(reports->parts.devices, slot);
    const struct gpu_table *table = devices_table(reports->parts.devices);
    int64_t valid_until_ns = facts->sampled_ns + SAMPLE_LIFETIME_MS * NS_PER_MS;
    if (!gpuset_has(table->present, slot) || !facts->sampled_ns || valid_until_ns <= now.ns ||
        facts->missing || facts_true(facts, FIELD_lost) || facts->process_query == QUERY_FAILED) {
        recorder_sample(reports->recorder, slot, NULL, NULL, 0, 0, now);
        return;
    }
    const struct gpu_use *use = &devices_state(reports->parts.devices, slot)->use;
    int64_t used_bytes = facts_integer(facts, FIELD_memory_used_bytes);
    if (now.ns - reports->taken[slot].at_ns < SAMPLE_SPACING_NS &&
        used_bytes == reports->taken[slot].memory_used_bytes &&
        use->job_count == reports->taken[slot].processes)
        return;
    reports->taken[slot].at_ns = now.ns;
    reports->taken[slot].memory_used_bytes = used_bytes;
    reports->taken[slot].processes = use->job_count;

    struct recorder_process *processes = xcalloc(use->job_count + 1, sizeof *processes);
    for (size_t i = 0; i < use->job_count; i++) {
        const struct listed_process *job = &use->jobs[i];
        processes[i] = (struct recorder_process){job->pid,  job->uid,  job->memory_bytes,
                                                 job->user, job->name, job->job};
    }
    struct sample sample = sample_of(facts);
    recorder_sample(reports->recorder, slot, &sample, processes, (int)use->job_count,
                    valid_until_ns, now);
    free(processes);
}

static enum gpu_activity activity_of(enum doing doing, int64_t lasted_ns)
{
    if (doing == DOING_UNKNOWN)
        return ACTIVITY_UNKNOWN;
    if (doing == DOING_NOTHING && lasted_ns >= INACTIVE_S * NS_PER_S)
        return ACTIVITY_INACTIVE;
    return doing == DOING_SPINNING && lasted_ns >= STALL_S * NS_PER_S ? ACTIVITY_STALLED
                                                                      : ACTIVITY_WORKING;
}

void reports_gpus_changed(struct reports *reports, gpuset gpus)
{
    struct moment now = this_moment();
    int slot;
    gpuset_foreach (slot, gpus) {
        take_sample(reports, slot, now);
        int64_t since_ns;
        enum doing doing = recorder_doing(reports->recorder, slot, &since_ns);
        leasing_set_activity(reports->parts.leasing, slot, activity_of(doing, now.ns - since_ns),
                             since_ns);
    }
}

void reports_xid(struct reports *reports, int slot, int xid)
{
    recorder_xid(reports->recorder, slot, xid);
}

void reports_user_found(struct reports *reports)
{
    recorder_name_users(reports->recorder, name_of);
}

const struct reports_parts *reports_parts(const struct reports *reports)
{
    return &reports->parts;
}

const struct recorder *reports_recorder(const struct reports *reports)
{
    return reports->recorder;
}

int64_t reports_visible_uid(const struct reports *reports, const struct call *call)
{
    const struct peer *peer = call_peer(call);
    return reports->parts.config->own_reports_only && !peer->admin ? (int64_t)peer->uid : -1;
}
