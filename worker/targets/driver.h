/* A driver is one way to make training processes record. To add one, write its files and name it in
 * TARGET_DRIVERS. */
#pragma once

#include "worker/targets/list.h"
#include "worker/targets/targets.h"

/* One instance, `self`, serves all of a worker's targets of its kind, so that they can share a
 * socket or a search. `target` is a position in the addresses that it was opened with. From `probe`
 * on, targets.h describes each function under the same name. */
typedef struct {
    bool (*takes)(const char *address); /* the last driver is not asked */
    /* Calls target_list_add() for each target that the word stands for. Fails with ERROR_USAGE. */
    bool (*parse)(TargetList *list, const TargetWord *word, GError **error);
    /* `addresses` is NULL-terminated and not empty. Only its strings outlive the call. */
    void *(*open)(Loop *loop, const char *const *addresses, GError **error);
    void (*close)(void *self);

    TargetCall *(*probe)(void *self, size_t target, int64_t timeout_ms, TargetDone *done,
                         void *context);
    void (*prepare)(void *self); /* may be NULL */
    pid_t (*process_id)(const void *self, size_t target, const char *member);
    TargetCall *(*start)(void *self, size_t target, const TargetRequest *request, TargetDone *done,
                         void *context);
} TargetDriver;

typedef struct {
    void (*stop)(TargetCall *call); /* NULL for a probe */
    void (*cancel)(TargetCall *call);
} TargetCallKind;

/* The first member of a driver's own record of a call. */
struct TargetCall {
    const TargetCallKind *kind;
};

/* gRPC's takes every address that is left, so it stays last. */
#define TARGET_DRIVERS(X) X(kineto_target_driver) X(ranks_target_driver) X(grpc_target_driver)

#define DECLARE_TARGET_DRIVER(name) extern const TargetDriver name;
TARGET_DRIVERS(DECLARE_TARGET_DRIVER)

const TargetDriver *target_driver_for(const char *address);
