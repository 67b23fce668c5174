/* Reports in the running daemon: feeds the recorder with samples and leases, and stores what it
 * hands over. */
#pragma once

#include "daemon/leases/leasing.h"
#include "daemon/policy/reports/recorder.h"
#include "daemon/store/store.h"

struct reports_parts {
    struct event_base *base;
    const struct config *config;
    struct store *store;
    struct users *users;
    struct devices *devices;
    struct leasing *leasing;
};

/* Takes up the reports of the leases that were restored, and closes the others. */
struct reports *reports_create(const struct reports_parts *parts);
void reports_destroy(struct reports *reports);

/* These GPUs have a new sample or new facts. */
void reports_gpus_changed(struct reports *reports, gpuset gpus);

void reports_xid(struct reports *reports, int slot, int xid);

/* A lookup of a user's name has ended. */
void reports_user_found(struct reports *reports);

/* What follows is for the methods. */

const struct reports_parts *reports_parts(const struct reports *reports);
const struct recorder *reports_recorder(const struct reports *reports);

/* Brings the store to within a second of now, for a scan that is about to begin. */
void reports_catch_up(struct reports *reports);

/* The only user whose jobs this caller may see, or -1 for everyone's. */
int64_t reports_visible_uid(const struct reports *reports, const struct call *call);
