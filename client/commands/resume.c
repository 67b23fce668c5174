#include "client/commands/admin.h"
#include "client/commands/commands.h"
#include "client/render/output.h"
#include "client/session/view.h"
#include "client/text/phrase.h"
#include "proto/member.h"

static const struct option_row option_reason = {
    .name = "reason", .value = "TEXT", .help = "lift only the drain that has this reason"};

/* Another drain, a quarantine or a fault that lasts may keep a GPU out of service. */
static void say_what_remains(struct session *session, const json_t *uuids)
{
    VIEW(view);
    if (!view_fetch(&view, session, "state,reasons"))
        return;
    size_t i, j;
    const json_t *uuid, *reason;
    json_array_foreach (uuids, i, uuid) {
        int place = roster_place(&view.roster, json_string_value(uuid));
        const json_t *device = place < 0 ? NULL : json_array_get(view.devices, place);
        if (!member_is(device, "state", "drained") && !member_is(device, "state", "unhealthy"))
            continue;
        PHRASE(reasons);
        json_array_foreach (json_object_get(device, "reasons"), j, reason)
            phrase_add(&reasons, "%s%s", j ? "; " : "", json_string_value(reason));
        output_remark("GPU %s stays out of service (%s)", card_label(&view.roster.cards[place]).s,
                      phrase_text(&reasons));
    }
}

static bool run(struct session *session)
{
    json_auto_t *parameters = json_object();
    option_put_text(&session->options, &option_reason, parameters, "reason");
    if (!admin_call_on_gpus(session, "Resume", parameters, "Resumed GPU "))
        return false;
    say_what_remains(session, json_object_get(parameters, "uuids"));
    return true;
}

const struct command command_resume = {
    .name = "resume",
    .run = run,
    .topic = TOPIC_ADMIN,
    .summary = "lift a drain or a quarantine",
    .example = "gpuctl resume 3",
    .operands = "GPUS",
    .least_operands = 1,
    .most_operands = 1,
    .options = OPTIONS(&option_reason),
};
