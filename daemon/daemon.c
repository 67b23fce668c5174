#include "daemon/daemon.h"

#include "daemon/checks/checks.h"
#include "daemon/checks/history.h"
#include "daemon/checks/routine.h"
#include "daemon/common/log.h"
#include "daemon/dispatch.h"
#include "daemon/gpus/admin.h"
#include "daemon/gpus/devices.h"
#include "daemon/gpus/listing.h"
#include "daemon/gpus/xids.h"
#include "daemon/history/events.h"
#include "daemon/leases/leasing.h"
#include "daemon/metrics/http.h"
#include "daemon/reports/reports.h"
#include "daemon/rpc/server.h"
#include "daemon/rpc/users.h"
#include "daemon/status.h"
#include "daemon/store/marks.h"
#include "daemon/supervisor/driver.h"
#include "proto/memory.h"
#include "proto/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_boot_id(struct daemon *daemon, struct error *error)
{
    const char *path = "/proc/sys/kernel/random/boot_id";
    FILE *file = fopen(path, "re");
    bool read = file && fscanf(file, "%39s", daemon->boot_id) == 1;
    if (!read)
        error_set(error, ERROR_FAILED, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return read;
}

static char *render_metrics(void *daemon)
{
    return status_metrics(daemon);
}

/* The old listener goes first, since the new one may want its port. */
static bool listen_for_metrics(struct daemon *daemon, const char *address, struct error *error)
{
    http_destroy(daemon->http);
    daemon->http =
        *address ? http_create(daemon->base, address, render_metrics, daemon, error) : NULL;
    return daemon->http || !*address;
}

static void on_user_found(void *context)
{
    struct daemon *daemon = context;
    devices_leases_changed(daemon->devices, leasing_leased(daemon->leasing));
    reports_user_found(daemon->reports);
    dispatch_resume(daemon->dispatch);
}

static void on_call(void *context, struct call *call, const char *method, json_t *parameters)
{
    struct daemon *daemon = context;
    dispatch_call(daemon->dispatch, call, method, parameters);
}

static void on_driver_changed(void *context, gpuset gpus)
{
    struct daemon *daemon = context;
    devices_reconsider(daemon->devices, gpus);
}

static void on_driver_flush(void *context)
{
    struct daemon *daemon = context;
    devices_refresh(daemon->devices);
}

static bool on_monitor_message(void *context, const char *type, json_t *message)
{
    struct daemon *daemon = context;
    return xids_take_message(daemon->xids, type, message);
}

static void on_driver_answered(void *context)
{
    struct daemon *daemon = context;
    if (driver_has_inventory(daemon->driver, &(struct error){0}))
        leasing_start(daemon->leasing);
    dispatch_resume(daemon->dispatch);
}

static void on_driver_advanced(void *context)
{
    struct daemon *daemon = context;
    admin_driver_changed(daemon->admin);
}

static bool worker_is_busy(void *context)
{
    struct daemon *daemon = context;
    return checks_gpus(daemon->checks).running != 0;
}

static bool on_worker_message(void *context, const char *type, json_t *message)
{
    struct daemon *daemon = context;
    return checks_take_message(daemon->checks, type, message);
}

static void on_worker_ended(void *context, const char *failure, bool stuck)
{
    struct daemon *daemon = context;
    checks_worker_ended(daemon->checks, failure, stuck);
}

static void on_worker_reaped(void *context)
{
    struct daemon *daemon = context;
    checks_worker_reaped(daemon->checks);
}

static void create_driver(struct daemon *daemon)
{
    static const struct driver_hooks hooks = {
        .changed = on_driver_changed,
        .flush = on_driver_flush,
        .monitor_message = on_monitor_message,
        .answered = on_driver_answered,
        .advanced = on_driver_advanced,
        .worker_is_busy = worker_is_busy,
        .worker_message = on_worker_message,
        .worker_ended = on_worker_ended,
        .worker_reaped = on_worker_reaped,
    };
    struct driver_parts parts = {
        .base = daemon->base,
        .config = &daemon->config,
        .marks = daemon->marks,
        .events = daemon->events,
        .inventory = daemon->inventory,
    };
    daemon->driver = driver_create(&parts, &hooks, daemon);
}

static gpuset leased_gpus(void *context)
{
    struct daemon *daemon = context;
    return leasing_leased(daemon->leasing);
}

static struct holders holders_of(void *context, int slot)
{
    struct daemon *daemon = context;
    struct holders holders = {0};
    size_t room = 0;
    for (const struct lease *lease = NULL;
         (lease = leasing_next_holder(daemon->leasing, slot, lease));) {
        if (holders.count == room)
            holders.items = xrealloc(holders.items, (room = 2 * room + 1) * sizeof *holders.items);
        holders.items[holders.count++] = (struct holder){
            .id = lease->id,
            .parent = lease->parent_id,
            .user = users_name(daemon->users, (uid_t)lease->uid),
            .label = *lease->label ? lease->label : NULL,
            .uid = lease->uid,
            .pid = lease->pid,
        };
    }
    return holders;
}

static json_t *leases_of(void *context, int slot)
{
    struct daemon *daemon = context;
    return leasing_holders(daemon->leasing, slot);
}

static json_t *held_back_for(void *context, int slot)
{
    struct daemon *daemon = context;
    const struct lease *waiter = leasing_held_back_for(daemon->leasing, slot);
    const char *user = waiter ? users_name(daemon->users, (uid_t)waiter->uid) : NULL;
    return waiter && !user ? json_sprintf("%u", (uid_t)waiter->uid) : text_json(user);
}

static int waiting_requests(void *context)
{
    struct daemon *daemon = context;
    int held, waiting;
    leasing_count(daemon->leasing, &held, &waiting);
    return waiting;
}

static gpuset gpus_under_test(void *context)
{
    struct daemon *daemon = context;
    return checks_gpus(daemon->checks).touched;
}

static void on_devices_refreshed(void *context, gpuset gpus)
{
    struct daemon *daemon = context;
    reports_gpus_changed(daemon->reports, gpus);
    if (gpus)
        leasing_gpus_changed(daemon->leasing, gpus);
    checks_wake(daemon->checks);
    routine_consider(daemon->routine);
}

static void on_xid(void *context, int slot, int xid)
{
    struct daemon *daemon = context;
    reports_xid(daemon->reports, slot, xid);
}

static void create_gpus(struct daemon *daemon)
{
    static const struct devices_hooks hooks = {
        .leased = leased_gpus,
        .holders = holders_of,
        .leases = leases_of,
        .held_back_for = held_back_for,
        .waiting = waiting_requests,
        .under_test = gpus_under_test,
        .refreshed = on_devices_refreshed,
        .xid = on_xid,
    };
    struct devices_parts parts = {
        .base = daemon->base,
        .config = &daemon->config,
        .boot_id = daemon->boot_id,
        .store = daemon->store,
        .marks = daemon->marks,
        .events = daemon->events,
        .inventory = daemon->inventory,
        .driver = daemon->driver,
    };
    daemon->devices = devices_create(&parts, &hooks, daemon);
    daemon->listing = listing_create(daemon->devices, daemon->driver);
    daemon->xids = xids_create(daemon->devices);
    daemon->admin = admin_create(daemon->devices);
}

static void create_leases(struct daemon *daemon)
{
    struct leasing_parts parts = {
        .base = daemon->base,
        .config = &daemon->config,
        .boot_id = daemon->boot_id,
        .store = daemon->store,
        .events = daemon->events,
        .users = daemon->users,
        .devices = daemon->devices,
        .gpus = devices_table(daemon->devices),
    };
    daemon->leasing = leasing_create(&parts);
}

static void create_reports(struct daemon *daemon)
{
    struct reports_parts parts = {
        .base = daemon->base,
        .config = &daemon->config,
        .store = daemon->store,
        .users = daemon->users,
        .devices = daemon->devices,
        .leasing = daemon->leasing,
    };
    daemon->reports = reports_create(&parts);
}

static void create_checks(struct daemon *daemon)
{
    daemon->history = history_create(daemon->store);
    struct checks_parts parts = {
        .base = daemon->base,
        .config = &daemon->config,
        .store = daemon->store,
        .driver = daemon->driver,
        .devices = daemon->devices,
        .gpus = devices_table(daemon->devices),
        .leasing = daemon->leasing,
        .history = daemon->history,
    };
    daemon->checks = checks_create(&parts);
    daemon->routine = routine_create(daemon->checks);
}

static void apply_settings(struct daemon *daemon)
{
    log_set_level(daemon->config.log_level);
    store_retain(daemon->store, &(struct store_retention){daemon->config.history_age_s,
                                                          daemon->config.history_size_bytes,
                                                          daemon->config.report_size_bytes});
}

bool daemon_start(struct daemon *daemon, int listening_fd, struct error *error)
{
    const struct config *config = &daemon->config;
    daemon->started_ns = clock_now_ns();
    if (!read_boot_id(daemon, error))
        return false;
    daemon->store =
        store_open(daemon->base, config->private_mode ? NULL : config->state_dir, error);
    if (!daemon->store || !listen_for_metrics(daemon, config->metrics_listen, error)) {
        store_close(daemon->store);
        return false;
    }
    apply_settings(daemon);
    daemon->marks = marks_create(daemon->store);
    daemon->events = events_create(daemon->store);
    daemon->users = users_create(daemon->base, on_user_found, daemon);
    daemon->inventory = xcalloc(1, sizeof *daemon->inventory);
    create_driver(daemon);
    create_gpus(daemon);
    driver_start(daemon->driver);
    create_leases(daemon);
    create_reports(daemon);
    create_checks(daemon);
    daemon->dispatch = dispatch_create(daemon);
    daemon->server = server_create(daemon->base, config, listening_fd, on_call, daemon);
    store_forget_contents(daemon->store);
    return true;
}

bool daemon_reconfigure(struct daemon *daemon, const struct config *config, struct error *error)
{
    const char *old_address = daemon->config.metrics_listen;
    if (strcmp(config->metrics_listen, old_address) != 0 &&
        !listen_for_metrics(daemon, config->metrics_listen, error)) {
        listen_for_metrics(daemon, old_address, &(struct error){0});
        return false;
    }
    daemon->config = *config;
    apply_settings(daemon);
    leasing_config_changed(daemon->leasing);
    driver_devices_changed(daemon->driver);
    return true;
}

void daemon_stop(struct daemon *daemon)
{
    leasing_stop(daemon->leasing);
    http_destroy(daemon->http);
    server_destroy(daemon->server);
    dispatch_destroy(daemon->dispatch);
    reports_destroy(daemon->reports);
    leasing_destroy(daemon->leasing);
    driver_destroy(daemon->driver);
    admin_destroy(daemon->admin);
    xids_destroy(daemon->xids);
    routine_destroy(daemon->routine);
    checks_destroy(daemon->checks);
    listing_destroy(daemon->listing);
    devices_destroy(daemon->devices);
    inventory_clear(daemon->inventory);
    free(daemon->inventory);
    users_destroy(daemon->users);
    history_destroy(daemon->history);
    events_destroy(daemon->events);
    marks_destroy(daemon->marks);
    store_close(daemon->store);
}
