/* One `kineto` target: the socket, those who poll it, and the ranks among them. */
#pragma once

#include "worker/targets/driver.h"

typedef struct KinetoServer KinetoServer;

/* `directory` is NULL for the abstract socket, and must outlive the server. */
KinetoServer *kineto_server_open(Loop *loop, const char *directory, GError **error);
void kineto_server_close(KinetoServer *server);

/* For a caller that knows the ranks itself. Until the first gives 0, some may be yet to poll. */
int64_t kineto_server_gathering_ns(const KinetoServer *server);
TargetMember kineto_server_describe_process(KinetoServer *server, pid_t pid, const char *label,
                                            Arena *arena);
TargetCall *kineto_server_start_process(KinetoServer *server, pid_t pid,
                                        const TargetRequest *request, TargetDone *done,
                                        void *context);

/* These are as in targets.h. */
TargetCall *kineto_server_probe(KinetoServer *server, int64_t timeout_ms, TargetDone *done,
                                void *context);
pid_t kineto_server_process_id(const KinetoServer *server, const char *member);
TargetCall *kineto_server_start(KinetoServer *server, const TargetRequest *request,
                                TargetDone *done, void *context);
