#include "client/commands/testing.h"

#include "client/hosts/compare.h"
#include "client/render/progress.h"
#include "client/render/results.h"
#include "client/session/view.h"
#include "client/text/phrase.h"
#include "client/text/words.h"
#include "proto/member.h"
#include "proto/suite.h"
#include "proto/text.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

const struct option_row option_tests = {.name = "tests",
                                        .value = "NAMES",
                                        .help = "only these tests, such as memory_read,fp32",
                                        .list = true};

const struct option_row option_strict_tests = {.name = "strict",
                                               .help = "exit with 1 on a warning too"};

/* What a host gets for its tests, beside any burn. */
enum { TESTS_PATIENCE_S = 10 * 60 };

static bool refuse_test(const char *name, struct error *error)
{
    struct nearest nearest = {.typed = name};
    PHRASE(known);
    for (int id = 0; id < TEST_COUNT; id++) {
        nearest_offer(&nearest, suite[id].name);
        phrase_add(&known, "%s%s", id ? ", " : "", suite[id].name);
    }
    if (nearest.best)
        return error_invalid(error, "tests",
                             "there is no test '%s'; did you mean %s? The tests: %s", name,
                             nearest.best, phrase_text(&known));
    return error_invalid(error, "tests", "there is no test '%s'. The tests: %s", name,
                         phrase_text(&known));
}

bool testing_put_tests(struct session *session, json_t *parameters)
{
    struct words words = {.rest = session_option(session, &option_tests)};
    if (!words.rest)
        return true;
    json_t *tests = json_array();
    json_object_set_new(parameters, "tests", tests);
    for (bool named[TEST_COUNT] = {0}; words_next(&words);) {
        const struct test *test = test_find(words.word);
        if (!test)
            return refuse_test(words.word, &session->error);
        if (!named[test - suite])
            json_array_append_new(tests, json_string(test->name));
        named[test - suite] = true;
    }
    return json_array_size(tests) > 0 || refuse_test("", &session->error);
}

/* Without `uuids` the daemon reports on every GPU, even one that never gave its UUID. */
static bool put_gpus(struct session *session, struct view *view, json_t *parameters)
{
    const char *named = session->operands[0];
    struct picks gpus;
    if (!(named ? roster_parse(&view->roster, named, &gpus, &session->error)
                : view_reach(view, &gpus, &session->error)))
        return false;
    if (gpus.count == view->roster.count)
        return true;

    for (int i = 0; named && i < gpus.count; i++) {
        const struct card *card = &view->roster.cards[gpus.places[i]];
        if (!*card->uuid)
            return error_set(&session->error, ERROR_NO_SUCH_DEVICE,
                             "GPU %d is lost; see `gpuctl health`", card->index);
    }
    json_object_set_new(parameters, "uuids", roster_uuids(&view->roster, &gpus));
    return true;
}

/* As when the ssh connection that it runs in has been cut, which raises no signal. */
static bool has_lost_its_reader(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

/* Ctrl-C needs no handler: the connection closes with the process, and that ends the tests. */
static json_t *await_results(struct session *session, const struct roster *roster)
{
    struct progress progress = {.roster = roster};
    json_t *reply;
    while ((reply = connection_receive(&session->connection, &session->error)) &&
           session->connection.continues) {
        progress_show(&progress, json_object_get(reply, "progress"));
        json_decref(reply);
        reply = NULL;
        if (has_lost_its_reader()) {
            error_set(&session->error, ERROR_FAILED, "stopped, since nobody reads the results");
            break;
        }
    }
    progress_end(&progress);
    return reply;
}

static const json_t *first_with(const json_t *results, const char *verdict)
{
    size_t i;
    const json_t *result;
    json_array_foreach (results, i, result)
        if (member_is(result, "verdict", verdict))
            return result;
    return NULL;
}

/* `outcome` is such as "failed". */
static void add_verdict(struct phrase *line, const struct roster *roster, const json_t *result,
                        const char *outcome)
{
    if (member_text(result, "host", NULL))
        phrase_add(line, "%s: ", member_text(result, "host", ""));
    phrase_add(line, "GPU %s %s %s: %s", results_gpu(result, roster).s, outcome,
               member_text(result, "test", "?"), member_text(result, "reason", "no reason given"));
}

/* What goes wrong, gravest first. */
static const struct outcome {
    const char *verdict, *words;
    enum status status;
    bool only_if_strict;
} outcomes[] = {
    {"fail", "failed", STATUS_FAULTY, false},
    {"warn", "warned in", STATUS_FAULTY, true},
    {"error", "could not run", STATUS_OTHER, false},
    {0},
};

static int64_t failed_seed(const json_t *result)
{
    return member_is(result, "verdict", "fail") ? member_int(result, "seed") : -1;
}

static void add_failure(struct phrase *line, const struct roster *roster, const json_t *result,
                        const char *outcome)
{
    add_verdict(line, roster, result, outcome);
    if (failed_seed(result) >= 0)
        phrase_add(line, "; `gpuctl check %s --seed %" PRId64 "` repeats its data",
                   results_gpu(result, roster).s, failed_seed(result));
}

/* Each GPU has a seed of its own, and the error has room only for that of the first failure. */
static void say_other_seeds(const struct roster *roster, const json_t *results)
{
    int64_t said = failed_seed(first_with(results, "fail"));
    size_t i;
    const json_t *result;
    json_array_foreach (results, i, result) {
        if (failed_seed(result) < 0 || failed_seed(result) == said)
            continue;
        said = failed_seed(result);
        PHRASE(line);
        add_failure(&line, roster, result, "failed");
        output_remark("%s", phrase_text(&line));
    }
}

static bool fail_on(struct session *session, const struct roster *roster, const json_t *result,
                    const struct outcome *outcome)
{
    PHRASE(line);
    add_failure(&line, roster, result, outcome->words);
    session->status = outcome->status;
    return error_set(&session->error, ERROR_FAILED, "%s", phrase_text(&line));
}

static bool judge(struct session *session, const struct roster *roster, const json_t *results)
{
    say_other_seeds(roster, results);
    const json_t *result;
    for (const struct outcome *outcome = outcomes; outcome->verdict; outcome++)
        if ((result = first_with(results, outcome->verdict)) &&
            (!outcome->only_if_strict || session_option(session, &option_strict_tests)))
            return fail_on(session, roster, result, outcome);
    if (first_with(results, "pass") || first_with(results, "warn"))
        return true;
    result = json_array_get(results, 0);
    return error_set(&session->error, ERROR_NONE_FREE, "no test ran: %s",
                     member_text(result, "reason", "there is no GPU to test"));
}

static bool run_here(struct session *session, const char *method, json_t *parameters)
{
    VIEW(view);
    if (!view_fetch(&view, session, "name,serial,vbios_version,power_limit_w") ||
        !put_gpus(session, &view, parameters))
        return false;
    connection_send(&session->connection, method, json_incref(parameters), CALL_STREAM);
    json_auto_t *reply = await_results(session, &view.roster);
    if (!reply)
        return false;

    json_t *results = json_object_get(reply, "results");
    struct sheet sheet = session_sheet(session, &results_csv_layout);
    if (sheet.csv) {
        results_identify(results, view.reply, NULL);
        sheet_show(sheet, results);
    } else if (!session_print_json(session, reply)) {
        results_print(results, &view.roster, view.devices, sheet.no_header);
    }
    session_say_simulated(session);
    return judge(session, &view.roster, results);
}

/* Under a table of hundreds of rows: those that need a look, and the tally. */
static void print_summary(const json_t *results, const struct roster *nobody)
{
    putchar('\n');
    for (const struct outcome *outcome = outcomes; outcome->verdict; outcome++) {
        size_t i;
        const json_t *result;
        json_array_foreach (results, i, result) {
            if (!member_is(result, "verdict", outcome->verdict))
                continue;
            PHRASE(line);
            add_verdict(&line, nobody, result, outcome->words);
            output_line(stdout, output_colour_of(outcome->verdict), "%s", phrase_text(&line));
        }
    }
    results_print_tally(results);
}

static bool run_on_hosts(struct session *session, const json_t *parameters)
{
    struct question question = {.rows = "results",
                                .needs_inventory = true,
                                .work_s =
                                    TESTS_PATIENCE_S + MAX(member_number(parameters, "burn_s"), 0)};
    HOSTS(hosts);
    if (!hosts_ask(&hosts, session, &question))
        return false;
    json_auto_t *replies = json_array();
    for (const struct answer *answer = hosts.answers; answer < hosts.answers + hosts.count;
         answer++) {
        results_identify(json_object_get(answer->reply, "results"), answer->inventory,
                         answer->host);
        json_array_append(replies, answer->reply);
    }
    compare_results(replies);

    hosts_print(&hosts, session, &results_hosts_layout);
    json_auto_t *results = hosts_records(&hosts);
    const struct roster nobody = {0};
    if (!session->for_machines)
        print_summary(results, &nobody);
    bool passed = json_array_size(replies) == 0 || judge(session, &nobody, results);
    hosts_end(&hosts, session);
    return passed;
}

bool testing_run(struct session *session, const char *method, json_t *parameters)
{
    if (!testing_put_tests(session, parameters))
        return false;
    return hosts_wanted(session) ? run_on_hosts(session, parameters)
                                 : run_here(session, method, parameters);
}
