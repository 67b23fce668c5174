/* Report: finds the job that is asked for, among those that run and those that are stored. */
#include "daemon/history/reading.h"
#include "daemon/reports/archive.h"
#include "daemon/reports/charts.h"
#include "daemon/reports/methods.h"
#include "proto/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHORTEST_ID = 4 };

/* Numbers are used again, so parts that lie further apart than this are different jobs. */
enum { SLURM_PARTS_APART_S = 7 * 86400, PROCESS_PARTS_APART_S = 3600 };

struct search {
    struct reading reading;
    struct reports *reports;
    enum { FOR_ID, FOR_SLURM_JOB, FOR_PROCESS, FOR_LATEST } purpose;
    struct archive_word sought;
    bool found, ambiguous;
    struct job job;
};

static bool is_sought(const struct search *search, const struct job *job)
{
    if (search->purpose == FOR_ID)
        return strncmp(job->name.id, search->sought.s, strlen(search->sought.s)) == 0;
    return strcmp(search->sought.s, search->purpose == FOR_LATEST ? archive_owner(job->name.uid).s
                                                                  : archive_name_of(job).s) == 0;
}

static bool is_part_of(const struct search *search, const struct job *part)
{
    const struct job *job = &search->job;
    double apart_s = job->started_at - part->seen_at;
    if (part->name.uid != job->name.uid)
        return false;
    if (search->purpose == FOR_SLURM_JOB)
        return apart_s < SLURM_PARTS_APART_S;
    return search->purpose == FOR_PROCESS && !*part->name.id && !*job->name.id &&
           apart_s < PROCESS_PARTS_APART_S;
}

static void consider(void *context, const struct job *job)
{
    struct search *search = context;
    if (!is_sought(search, job))
        return;
    search->ambiguous |= search->found && search->purpose == FOR_ID &&
                         strcmp(job->name.id, search->job.name.id) != 0;
    if (search->found && is_part_of(search, job)) {
        job_merge(&search->job, job);
    } else if (!search->found || job->started_at >= search->job.started_at) {
        job_clear(&search->job);
        job_copy(&search->job, job);
    }
    search->found = true;
}

static enum scan_verdict take_report(void *context, const struct store_row *row)
{
    struct search *search = context;
    struct job job;
    bool sound = archive_read_job(row, &job);
    if (sound)
        consider(search, &job);
    job_clear(&job);
    return !sound                                               ? SCAN_CORRUPT
           : search->ambiguous || search->purpose == FOR_LATEST ? SCAN_ENOUGH
                                                                : SCAN_GO_ON;
}

static bool explain_absence(const struct search *search, struct error *error)
{
    const char *sought = search->sought.s;
    if (search->purpose == FOR_LATEST)
        return error_set(error, ERROR_NO_SUCH_LEASE,
                         "you have run no job here yet; every job that uses a GPU gets a report");
    if (search->purpose != FOR_ID)
        return error_set(error, ERROR_NO_SUCH_LEASE,
                         "there is no report of %s%s: it was not seen on a GPU of this node, %sor "
                         "its report was pruned",
                         search->purpose == FOR_SLURM_JOB ? "Slurm " : "", sought,
                         search->purpose == FOR_PROCESS
                             ? "is reported as part of its lease or Slurm job, "
                             : "");
    if (leasing_find(reports_parts(search->reports)->leasing, sought))
        return error_set(error, ERROR_NO_SUCH_LEASE,
                         "lease %s has no report yet: it is still waiting, or is a check's",
                         sought);
    return error_set(error, ERROR_NO_SUCH_LEASE,
                     "there is no report of a lease '%s': it is unknown, was never granted, or its "
                     "report was pruned",
                     sought);
}

static bool may_show(const struct search *search, struct error *error)
{
    int64_t visible_uid = reports_visible_uid(search->reports, search->reading.call);
    if (!search->found)
        return explain_absence(search, error);
    if (search->ambiguous)
        return error_invalid(error, "id", "several leases begin with '%s'; give more of the id",
                             search->sought.s);
    return visible_uid < 0 || search->job.name.uid == visible_uid ||
           error_set(error, ERROR_PERMISSION_DENIED,
                     "that job is another user's, and on this node each user sees only their own "
                     "reports (report_access)");
}

static int by_index(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->index != b->index ? a->index - b->index : strcmp(a->uuid, b->uuid);
}

static void on_searched(void *context, const char *failure)
{
    struct search *search = context;
    struct error error;
    if (reading_failed(&search->reading, failure))
        return;
    if (!may_show(search, &error)) {
        call_fail(search->reading.call, &error);
        return;
    }
    qsort(search->job.gpus, search->job.gpu_count, sizeof *search->job.gpus, by_index);
    charts_reply_job(search->reports, search->reading.call, &search->job);
}

static void destroy(void *context)
{
    struct search *search = context;
    job_clear(&search->job);
    free(search);
}

static bool asks_for_period(const struct call *call)
{
    return call_parameter(call, "uuids") || call_parameter(call, "since_s") ||
           call_parameter(call, "since_at") || call_parameter(call, "until_at");
}

static bool read_subject(const struct call *call, struct search *search, struct error *error)
{
    const char *id = json_string_value(call_parameter(call, "id"));
    const char *slurm = json_string_value(call_parameter(call, "job"));
    int64_t pid = 0;
    if (!reading_count(call, "pid", 1, INT32_MAX, &pid, error))
        return false;
    if (!!id + !!slurm + !!pid + asks_for_period(call) > 1)
        return error_invalid(error, "id",
                             "a report is of one thing: a lease, a Slurm job, a pid, or GPUs in a "
                             "period");
    if (slurm && !*slurm)
        return error_invalid(error, "job", "the Slurm job's number is empty");
    if (id && strlen(id) < SHORTEST_ID)
        return error_invalid(error, "id", "give at least %d characters of the id", SHORTEST_ID);
    search->purpose = id ? FOR_ID : slurm ? FOR_SLURM_JOB : pid ? FOR_PROCESS : FOR_LATEST;
    search->sought =
        id || slurm || pid ? archive_name(slurm, pid) : archive_owner(call_peer(call)->uid);
    for (size_t i = 0; id && id[i] && i + 1 < sizeof search->sought.s; i++)
        search->sought.s[i] = (char)tolower((unsigned char)id[i]);
    return true;
}

void method_report(struct reports *reports, struct call *call)
{
    struct search *search = xcalloc(1, sizeof *search);
    struct error error;
    bool sound = read_subject(call, search, &error);
    if (sound)
        reports_catch_up(reports);
    if (!sound || asks_for_period(call)) {
        free(search);
        if (sound)
            charts_reply_period(reports, call);
        else
            call_fail(call, &error);
        return;
    }
    search->reports = reports;
    recorder_visit(reports_recorder(reports), consider, search);
    struct store_scan scan = {.kinds = 1u << STORE_REPORTS,
                              .backwards = true,
                              .take = take_report,
                              .done = on_searched,
                              .destroy = destroy};
    *(search->purpose == FOR_ID       ? &scan.key_prefix
      : search->purpose == FOR_LATEST ? &scan.owner
                                      : &scan.name) = search->sought.s;
    reading_start(&search->reading, reports_parts(reports)->store, call, scan);
}
