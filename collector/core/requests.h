/* The operators who wait for a run: what they ask of it, and the progress and result that they get.
 */
#pragma once

#include "collector/core/finish.h"
#include "common/vec.h"

typedef struct {
    Requester requester;
    bool has_result;
} RunRequest;

/* All zeros but the first two is a run that nobody waits for. */
typedef struct {
    Run *run;
    const Finish *finish;
    VEC(RunRequest) list;
    int64_t next_progress;
    bool said_preparing; /* in the last progress */
} RunRequests;

void requests_clear(RunRequests *requests);

/* Each takes a new request, or the repeat of one. */
void requests_take_capture(RunRequests *requests, Requester requester,
                           Podprof__CaptureRequest__Wish wish);
void requests_take_fetch(RunRequests *requests, Requester requester, const char *host_list);

/* Sends progress, or the result once the run has one. */
void requests_advance(RunRequests *requests, int64_t now);
/* Sends the merge's answer ahead of the result, which waits for the raw traces. */
void requests_send_answer(RunRequests *requests);
/* Ends the requests that have no result yet. */
void requests_fail(RunRequests *requests, const char *why);
