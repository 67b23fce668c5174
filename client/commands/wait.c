#include "client/commands/commands.h"
#include "client/jobs/await.h"
#include "client/jobs/state_dir.h"
#include "client/jobs/which.h"
#include "client/render/output.h"
#include "proto/clock.h"
#include "proto/member.h"

#include <errno.h>
#include <limits.h>

#define RESTART_PATIENCE_NS (30 * NS_PER_S)

/* A filter means jobs, and of a job that was retried only its latest try. */
static bool counts(const struct session *session, const json_t *lease)
{
    return session->operand_count || (member_is(lease, "kind", "supervised") &&
                                      !*state_dir_next(member_text(lease, "id", "")).s);
}

/* A socket that is there and does not answer is a daemon's that may be restarting. */
static json_t *fetch(struct session *session)
{
    int64_t until_ns = clock_now_ns() + RESTART_PATIENCE_NS;
    for (int tries = 0;; tries++) {
        json_t *leases = which_fetch(session, WHICH_OWN | WHICH_ENDED | WHICH_RECORDS);
        if (leases || session->error.kind != ERROR_NO_DRIVER || clock_now_ns() > until_ns ||
            (!tries && session->connection.trouble == ENOENT))
            return leases;
        await_pause(tries);
    }
}

static bool run(struct session *session)
{
    /* Without a label, nothing else says where today's work began. */
    if (!session_option(session, &option_which_label) && !session_option(session, &option_since) &&
        !session_option(session, &option_until))
        option_set(&session->options, &option_since, "1d");
    json_auto_t *leases = fetch(session);
    if (!leases)
        return false;

    json_auto_t *jobs = json_array();
    size_t i;
    json_t *lease;
    json_array_foreach (leases, i, lease) {
        if (!counts(session, lease))
            continue;
        if (!await_end(session, lease))
            return false;
        json_array_append(jobs, lease);
        if (member_true(lease, "succeeded"))
            continue;
        session->status = STATUS_JOB_FAILED;
        output_remark(json_is_false(json_object_get(lease, "succeeded"))
                          ? "job %s did not succeed: %s"
                          : "%s was not a supervised job, so its exit status is not known: %s",
                      member_text(lease, "id", ""), member_text(lease, "end_reason", ""));
    }
    if (!json_array_size(jobs) && session_option(session, &option_which_label) &&
        !session_option(session, &option_waiting) && !session_option(session, &option_failed))
        return error_set(&session->error, ERROR_NO_SUCH_DEVICE,
                         "no submitted or supervised job has the label '%.200s'",
                         session_option(session, &option_which_label));
    if (!json_array_size(jobs))
        output_remark("there is no such job to wait for");
    which_print_json(session, jobs);
    return true;
}

const struct command command_wait = {
    .name = "wait",
    .run = run,
    .topic = TOPIC_JOBS,
    .summary = "wait for jobs to end, and exit with 7 unless all succeeded",
    .details = "A filter counts ended jobs too: all with --label, or else the last day's.",
    .example = "gpuctl wait --label sweep",
    .operands = "[ID]...",
    .most_operands = INT_MAX,
    .options = OPTIONS(WHICH_OPTIONS, PERIOD_OPTIONS),
    .traits = FOR_MACHINES,
};
